"""Slow, obvious twins of the fast code."""

import math

import numpy as np


def ngrams(word, minn=3, maxn=6):
    wrapped = f"<{word}>"
    return [
        wrapped[start : start + size]
        for start in range(len(wrapped))
        for size in range(minn, maxn + 1)
        if start + size <= len(wrapped) and not (size == 1 and start in (0, len(wrapped) - 1))
    ]


def bucket(ngram, buckets=2_000_000):
    value = 2166136261
    for byte in ngram.encode():
        value = (value ^ (byte if byte < 128 else byte + 0xFFFFFF00)) * 16777619 % 2**32
    return value % buckets


def learn(inputs, contexts, word_rows, examples, rate, source_rates, target_rates):
    """fastText's loop, in place: h is rebuilt, and every row rewritten, for each pair.

    `examples` are (source words, [[true word, negative, ...], ...]). Returns the loss, and the
    curvature by source word and by target word.
    """
    loss, curvature = 0.0, np.zeros((2, len(contexts)))
    for sources, pairs in examples:
        rows = [row for word in sources for row in word_rows[word]]
        for true_word, *negatives in pairs:
            h = inputs[rows].mean(axis=0)
            labelled = [(true_word, 1), *((word, 0) for word in negatives if word != true_word)]
            scores = [1 / (1 + math.exp(-h @ contexts[word])) for word, _ in labelled]
            gradient = np.zeros_like(h)
            for (word, label), s in zip(labelled, scores, strict=True):
                gradient += rate * (label - s) * contexts[word]
                contexts[word] += target_rates[word] * rate * (label - s) * h
                loss -= math.log(s if label else 1 - s)
                curvature[1, word] += rate * s * (1 - s)
                np.add.at(curvature[0], sources, rate * s * (1 - s) / len(sources))
            for word in sources:
                for row in word_rows[word]:
                    inputs[row] += source_rates[word] * gradient
    return loss, *curvature


def merged_change(total, curvature, workers, directions, moments):
    """The curvature rule with a full eigenbasis, whose vectors are the columns of `directions`."""
    x = curvature * moments + 1e-12
    share = np.expm1(-x) / (workers * np.expm1(-x / workers))
    return directions @ (share * (directions.T @ total))
