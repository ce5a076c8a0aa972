"""fastText's and word2vec's files, in and out."""
