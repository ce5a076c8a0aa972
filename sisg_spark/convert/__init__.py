"""Importing the files of fastText, word2vec, MLlib and other tools, and exporting to them.

importer          recognises a file by its content, and chooses one of the four readers
bin_reader        the word vectors in fastText's .bin
vec_reader        text, whose layout vec_layout works out
w2v_reader        word2vec's binary
mllib_reader      a saved Word2VecModel
word_rows         what the last three readers share
exporter          writes a .bin, a .vec or a .w2v
classifier_bin    writes a classifier's .bin
"""
