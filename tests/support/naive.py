"""Slow, obvious twins of the fast code."""

import math
from itertools import islice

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


def learn(inputs, contexts, word_rows, minibatches, rate, source_rates, target_rates):
    """Gradient descent, in place. With one example in a minibatch, this is fastText's loop.

    A minibatch is (each example's source words, steps), and a step is (each example's true word,
    the negatives). Returns the loss, and the curvature by source word and by target word.
    """
    loss, curvature = 0.0, np.zeros((2, len(contexts)))
    for examples, steps in minibatches:
        start, own = inputs.copy(), [inputs.copy() for _ in examples]  # none sees another's rows
        for true_words, negatives in steps:
            for first in range(0, len(negatives), 5):
                u = contexts.copy()
                for sources, true_word, table in zip(examples, true_words, own, strict=True):
                    h = table[[row for word in sources for row in word_rows[word]]].mean(axis=0)
                    labelled = [(word, 0) for word in negatives[first:][:5] if word != true_word]
                    for word, label in labelled + [(true_word, 1)] * (first == 0):
                        s = 1 / (1 + math.exp(-h @ u[word]))
                        contexts[word] += target_rates[word] * rate * (label - s) * h
                        for source in sources:
                            step = source_rates[source] * rate * (label - s) * u[word]
                            table[word_rows[source]] += step
                        loss -= math.log(s if label else 1 - s)
                        curvature[1, word] += rate * s * (1 - s)
                        np.add.at(curvature[0], sources, rate * s * (1 - s) / len(sources))
        inputs += sum(table - start for table in own)
    return loss, *curvature


def minibatches(examples):
    """Return the kernel's flat `Examples` as `learn` takes them."""
    sources, targets, negatives = (iter(each.tolist()) for each in examples[1:4])
    return [
        (
            [[*islice(sources, each)] for _ in range(size)],
            [([*islice(targets, size)], next(negatives)) for _ in range(steps)],
        )
        for size, each, steps in examples.minibatches[: examples.size[0]].tolist()
    ]


def merged_change(total, curvature, workers, directions, moments):
    """The curvature rule with a full eigenbasis, whose vectors are the columns of `directions`."""
    x = curvature * moments + 1e-12
    share = np.expm1(-x) / (workers * np.expm1(-x / workers))
    return directions @ (share * (directions.T @ total))
