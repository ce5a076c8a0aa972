"""Gradient descent for skip-gram and CBOW, with subwords and negative sampling.

For an example whose vector h is the mean of its input rows, and a target with context row u:

    loss = -log sigmoid(h.u) for the true word, -log sigmoid(-h.u) for a negative
    gain = rate * (label - sigmoid(h.u));    u += gain * h;    every row of h += gain * u

Each word also has a factor on the rate for its input rows, and one for its context row. In the
paper they are 1.

Adding one vector to every row adds it to their mean. So h is built once for a whole window and
kept current in registers, and its rows are written once, with the window's summed delta.
"""

from typing import Any, NamedTuple

import numpy as np

from sisg_spark.kernels.jit import kernel, step
from sisg_spark.kernels.sampling import Examples, Sampler, draw_examples, subsample
from sisg_spark.kernels.simd import (
    Matrix,
    clip,
    dot,
    dots,
    exchange,
    load,
    prefetch,
    store,
    take,
    zero_row,
)
from sisg_spark.ragged import Array, Ragged

Vector = Any  # a value of simd.py, which exists only in compiled code

_ZERO, _ONE, _SCORE_LIMIT = np.float32(0), np.float32(1), np.float32(12)
_LOG = tuple(map(np.float32, [0.99942, 0.52151, 0.16066, 0.68149]))  # -log(1 - p) / p to p = 1/2
_TOUCH = np.float32(1e-7)  # so that a row that was used never has a counter of zero
_PAIRS_AHEAD = 3
_GROUP = 6  # targets treated in one pass over h: the paper's true word and five negatives


class Weights(NamedTuple):
    """A word's vector is the sum of its `rows` of `inputs`, divided by its size.

    Its first row may stand for several that no other word here has, and takes the delta as often.
    """

    inputs: Matrix
    contexts: Matrix  # a row for each word
    rows: Ragged  # for each word, its rows of `inputs`
    sizes: Array  # int32: for each word, one more than it has n-grams
    source_rates: Array  # float32: each word's factors on the rate
    target_rates: Array

    @staticmethod
    def at_one_rate(inputs: Matrix, contexts: Matrix, rows: Ragged, sizes: Array) -> "Weights":
        ones = np.ones(max(len(sizes), len(contexts.values)), np.float32)
        return Weights(inputs, contexts, rows, sizes.astype(np.int32), ones, ones)


class Counters(NamedTuple):
    """What one thread measures. The merge needs the curvature: rate * s * (1 - s), summed."""

    source_curvature: Array  # float32, by word
    target_curvature: Array
    totals: Array  # float64: loss, pairs
    signs: Matrix  # see `_signs`
    gains: Matrix  # of one pair: a row for each group of targets, at the first one's position
    scratch: Matrix

    @staticmethod
    def zeros(words: int, negatives: int) -> "Counters":
        source, target = np.zeros((2, words), np.float32)
        signs = np.arange(2 << _GROUP)[:, None] >> np.arange(_GROUP) & 1
        signs[1 << _GROUP :, 0] = -1
        gains, scratch = Matrix.zeros(1 + negatives, _GROUP), Matrix.zeros(1, _GROUP)
        return Counters(source, target, np.zeros(2), Matrix.of(signs), gains, scratch)


@kernel
def learn(weights: Weights, examples: Examples, rate: float, counters: Counters) -> None:
    """Take one step of gradient descent for each pair of `examples`."""
    size, starts, contexts = examples.size[0], examples.starts, weights.contexts
    pairs = examples.targets[: starts[size, 1]]
    grouped = pairs.shape[1] // _GROUP * _GROUP
    for i in range(size):
        sources = examples.sources[starts[i, 0] : starts[i + 1, 0]]
        coming = examples.sources[starts[i + 1, 0] : starts[min(i + 2, size), 0]]
        first, last = starts[i, 1], starts[i + 1, 1]
        h = before = _mean_row(weights, sources)
        factor = _mean_rate(weights, sources)
        sums = zero_row(counters.scratch), zero_row(counters.scratch)
        for pair in range(first, last):
            _prefetch_rows(weights, coming, pair - first, last - first)
            for target in pairs[min(pair + _PAIRS_AHEAD, len(pairs) - 1)]:
                prefetch(contexts, target)
            targets, gains, moved = pairs[pair], counters.gains, h
            # All of a pair's scores come before its updates, so that the CPU can overlap them.
            for at in range(0, grouped, _GROUP):
                sums = _gains(
                    dots(contexts, targets, at, _GROUP, h),
                    targets,
                    at,
                    _GROUP,
                    rate,
                    counters,
                    sums,
                )
            for at in range(grouped, len(targets)):
                sums = _gains(
                    dots(contexts, targets, at, 1, h), targets, at, 1, rate, counters, sums
                )
            for at in range(0, grouped, _GROUP):
                gain = load(gains, at)
                steps = gain * take(weights.target_rates, targets, at, _GROUP)
                moved = exchange(contexts, targets, at, _GROUP, factor * gain, steps, h, moved)
            for at in range(grouped, len(targets)):
                gain = load(gains, at)
                steps = gain * take(weights.target_rates, targets, at, 1)
                moved = exchange(contexts, targets, at, 1, factor * gain, steps, h, moved)
            h = moved
        _add_to_rows(weights, sources, (_ONE / factor) * (h - before))
        ones = zero_row(counters.scratch) + _ONE
        counters.totals[0] += dot(sums[0], ones)
        for word in sources:
            counters.source_curvature[word] += dot(sums[1], ones) / np.float32(len(sources))
    counters.totals[1] += len(pairs)


@step
def _gains(
    scores: Vector,
    targets: Array,
    first: int,
    size: int,
    rate: float,
    counters: Counters,
    sums: tuple[Vector, Vector],
) -> tuple[Vector, Vector]:
    """Store the gains of some of a pair's targets, and add their loss and curvature to `sums`."""
    signs = _signs(counters.signs, targets, first, size)
    error, loss = _logistic(signs * scores)
    counted = signs * signs
    curvature = counted * (np.float32(rate) * error * (_ONE - error) + _TOUCH)
    store(counters.scratch, 0, curvature)
    for j in range(size):
        counters.target_curvature[np.uint32(targets[first + j])] += counters.scratch.values[0, j]
    store(counters.gains, first, np.float32(-rate) * signs * error)
    return sums[0] + counted * loss, sums[1] + curvature


@step
def _signs(table: Matrix, targets: Array, first: int, size: int) -> Vector:
    """Return -1 for the true word, 1 for a negative, and 0 for one that is the true word again.

    `table` has a row for each mask of negatives, and then again with the true word first.
    """
    mask = np.int64(first == 0) << _GROUP
    for j in range(size):
        mask |= np.int64(targets[first + j] != targets[0]) << j
    return load(table, mask)


@kernel
def learn_from_tokens(
    weights: Weights,
    tokens: Array,
    rates: tuple[float, float],
    sampler: Sampler,
    buffer: Examples,
    counters: Counters,
) -> None:
    """Train on `tokens`, which are overwritten, at a rate that moves between the two `rates`."""
    words = tokens[: subsample(tokens, sampler)]
    position = 0
    while position < len(words):
        rate = rates[0] + (rates[1] - rates[0]) * position / len(words)
        position = draw_examples(words, position, sampler, buffer)
        learn(weights, buffer, rate, counters)


@kernel
def word_vectors(weights: Weights, words: Array, vectors: Matrix) -> None:
    """Fill `vectors` with the vector of each of `words`."""
    for i in range(len(words)):
        store(vectors, i, _mean_row(weights, words[i : i + 1]))


@step
def _logistic(scores: Vector) -> tuple[Vector, Vector]:
    """Return sigmoid(x) and log(1 + exp(x)), each to within 0.001, by arithmetic alone."""
    x = clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT)
    y = np.float32(-1 / 16) * x
    e = _ONE + y + y * y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * np.float32(1 / 24)))
    for _ in range(4):
        e = e * e  # ends as exp(-x)
    sigmoid = _ONE / (_ONE + e)
    # log(1 + exp(x)) = max(x, 0) - log(1 - p), where p is the lesser of sigmoid and 1 - sigmoid
    p = sigmoid - clip(sigmoid + sigmoid - _ONE, _ZERO, _ONE)
    series = _LOG[0] + p * (_LOG[1] + p * (_LOG[2] + p * _LOG[3]))
    return sigmoid, clip(x, _ZERO, _SCORE_LIMIT) + p * series


@step
def _mean_row(weights: Weights, words: Array) -> Vector:
    starts, rows = weights.rows
    total, count = zero_row(weights.inputs), 0
    for word in words:
        for row in rows[starts[word] : starts[word + 1]]:
            total += load(weights.inputs, row)
        count += weights.sizes[word]
    return np.float32(1 / count) * total


@step
def _mean_rate(weights: Weights, words: Array) -> np.float32:
    total, count = _ZERO, 0
    for word in words:
        total += np.float32(weights.sizes[word]) * weights.source_rates[word]
        count += weights.sizes[word]
    return total / np.float32(count)


@step
def _add_to_rows(weights: Weights, words: Array, gradient: Vector) -> None:
    starts, rows = weights.rows
    for word in words:
        own, shared = rows[starts[word]], rows[starts[word] + 1 : starts[word + 1]]
        delta = weights.source_rates[word] * gradient
        times = np.float32(weights.sizes[word] - len(shared))
        store(weights.inputs, own, load(weights.inputs, own) + times * delta)
        for row in shared:
            store(weights.inputs, row, load(weights.inputs, row) + delta)


@step
def _prefetch_rows(weights: Weights, words: Array, part: int, parts: int) -> None:
    """Fetch one share of the rows. All at once, they would stall the arithmetic."""
    starts, rows = weights.rows
    for word in words:
        at = starts[word] + part
        while at < starts[word + 1]:
            prefetch(weights.inputs, rows[at])
            at += parts
