"""What a word's frequency decides, in training and in measuring the loss."""

import numpy as np

from sisg_spark.ragged import Array


def keep_probability(counts: Array, frequent_threshold: float) -> Array:
    """Return sqrt(t/f) + t/f, at most 1. A threshold of zero keeps everything."""
    if frequent_threshold == 0:
        return np.ones(len(counts))
    ratio = frequent_threshold * counts.sum() / counts
    probability: Array = np.minimum(np.sqrt(ratio) + ratio, 1)
    return probability


def negative_weights(counts: Array) -> Array:
    """Negatives are drawn in proportion to these."""
    return np.sqrt(counts.astype(np.float64))
