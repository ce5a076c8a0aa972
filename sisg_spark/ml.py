"""Stages for pyspark.ml's pipelines. The two for word vectors stand in for MLlib's.

Saved pipelines record this module's path, so the classes stay here.
"""

from sisg_spark.pipelines.text_classifier import ClassifierEstimator, ClassifierModel
from sisg_spark.pipelines.word2vec import SubwordEstimator, SubwordModel

__all__ = ["TextClassifier", "TextClassifierModel", "Word2Vec", "Word2VecModel"]


class Word2VecModel(SubwordModel):
    """Maps a column of tokens, or of text, to the mean of the words' vectors, seen or not."""


class Word2Vec(SubwordEstimator):
    """Trains subword vectors on a column of tokens, or of text."""

    _model_class = Word2VecModel


class TextClassifierModel(ClassifierModel):
    """Adds each text's likeliest label, and the probabilities of all labels."""


class TextClassifier(ClassifierEstimator):
    """Trains a classifier on a column of text, and a column of labels or of arrays of them."""

    _model_class = TextClassifierModel
