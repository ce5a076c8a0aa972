"""Text classifiers (Joulin et al. 2017): a linear model over the mean of a text's rows.

served            finds a classifier, in a model's folder or in one of fastText's files
fasttext_tables   reads such a file as a model's tables
mapped            unpacks either kind, once on each machine
predictor         gives texts their labels
learning/         trains one, as a second objective of the round loop
kernels/          the compiled loops of both
"""
