"""fastText's, word2vec's and MLlib's files, in and out."""
