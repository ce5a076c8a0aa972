"""Importing the files of fastText, word2vec, MLlib and other tools, and exporting to them.

importer          recognises a file by its content, and chooses one of the four readers
bin_reader        the word vectors in fastText's .bin
vec_reader        text, whose layout vec_layout works out
w2v_reader        word2vec's binary
mllib_reader      a saved Word2VecModel
word_rows         what the last three readers share
exporter          writes a .bin, a .vec or a .w2v
vectors_bin       the .bin of word vectors
classifier_bin    a classifier's .bin
batches           the few rows that an export holds at a time
"""
