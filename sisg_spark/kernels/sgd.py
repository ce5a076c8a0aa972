"""Gradient descent for skip-gram and CBOW, with subwords and negative sampling.

For an example whose vector h is the mean of its input rows, and a target with context row u:

    loss = -log sigmoid(h.u) for the true word, -log sigmoid(-h.u) for a negative
    gain = rate * (label - sigmoid(h.u));    u += gain * h;    every row of h += gain * u

Adding one vector to every row adds it to their mean. So h is built once for a whole window and
kept current in registers, and its rows are written once, with the window's summed delta.
"""

from typing import Any, NamedTuple

import numpy as np

from sisg_spark.kernels.jit import kernel, step
from sisg_spark.kernels.sampling import Examples, Sampler, draw_examples, subsample
from sisg_spark.kernels.simd import Matrix, dots, exchange, load, prefetch, store, zero_row
from sisg_spark.ragged import Array, Ragged

Vector = Any  # a value of simd.py, which exists only in compiled code

_SCORE_LIMIT = 12
_STEPS = 64  # of the tables, for each unit of score
_SCORES = np.linspace(-_SCORE_LIMIT, _SCORE_LIMIT, 2 * _SCORE_LIMIT * _STEPS + 1)
_SIGMOID = (1 / (1 + np.exp(-_SCORES))).astype(np.float32)
_SOFTPLUS = np.logaddexp(0, _SCORES).astype(np.float32)
_TOUCH = np.float32(1e-7)  # so that a row that was used never has a counter of zero
_PAIRS_AHEAD = 3
_GROUP = 6  # targets treated in one pass over h: the paper's true word and five negatives


class Weights(NamedTuple):
    inputs: Matrix  # words and n-gram buckets
    contexts: Matrix  # a row for each word
    rows: Ragged  # for each word, its rows of `inputs`


class Counters(NamedTuple):
    """What one thread measures. The merge needs the curvature: rate * s * (1 - s), summed."""

    source_curvature: Array  # float32, by word
    target_curvature: Array
    totals: Array  # float64: loss, pairs
    gains: Array  # float32, scratch for one pair

    @staticmethod
    def zeros(words: int, negatives: int) -> "Counters":
        source, target = np.zeros((2, words), np.float32)
        gains = Matrix.zeros(1, 1 + negatives).values[0, : 1 + negatives]  # on its own cache line
        return Counters(source, target, np.zeros(2), gains)


@kernel
def learn(weights: Weights, examples: Examples, rate: float, counters: Counters) -> None:
    """Take one step of gradient descent for each pair of `examples`."""
    size, starts = examples.size[0], examples.starts
    targets = examples.targets[: starts[size, 1]]
    loss = 0.0
    for i in range(size):
        sources = examples.sources[starts[i, 0] : starts[i + 1, 0]]
        coming = examples.sources[starts[i + 1, 0] : starts[min(i + 2, size), 0]]
        first, last = starts[i, 1], starts[i + 1, 1]
        h = before = _mean_row(weights, sources)
        curvature = np.float32(0)
        for pair in range(first, last):
            _prefetch_rows(weights, coming, pair - first, last - first)
            for target in targets[min(pair + _PAIRS_AHEAD, len(targets) - 1)]:
                prefetch(weights.contexts, target)
            pair_loss, pair_curvature = _score(
                weights.contexts, targets[pair], h, np.float32(rate), counters
            )
            h = _update(weights.contexts, targets[pair], h, counters.gains)
            loss += float(pair_loss)
            curvature += pair_curvature
        _add_to_rows(weights, sources, h - before)
        for word in sources:
            counters.source_curvature[word] += curvature / np.float32(len(sources))
    counters.totals[0] += loss
    counters.totals[1] += len(targets)


@step
def _score(
    contexts: Matrix, targets: Array, h: Vector, rate: np.float32, counters: Counters
) -> tuple[np.float32, np.float32]:
    """Put each target's gain in `counters.gains`, and return the pair's loss and curvature.

    All of a pair's scores come before its updates, so that the CPU can overlap them.
    """
    scores = counters.gains
    for group in range(len(targets) // _GROUP):
        dots(contexts, targets, scores, group * _GROUP, _GROUP, h)
    for j in range(len(targets) // _GROUP * _GROUP, len(targets)):
        dots(contexts, targets, scores, j, 1, h)
    loss = curvature = np.float32(0)
    for j in range(len(targets)):
        target = np.uint32(targets[j])
        if j > 0 and target == targets[0]:  # the true word is not a negative
            counters.gains[j] = 0
            continue
        wrong_way = np.float32(-1 if j == 0 else 1)
        error, pair_loss = _logistic(wrong_way * scores[j])
        counters.gains[j] = -wrong_way * rate * error
        pair_curvature = rate * error * (np.float32(1) - error) + _TOUCH
        counters.target_curvature[target] += pair_curvature
        curvature += pair_curvature
        loss += pair_loss
    return loss, curvature


@step
def _update(contexts: Matrix, targets: Array, h: Vector, gains: Array) -> Vector:
    """Move each target's row u by gain * h, and return h moved by every gain * u."""
    moved = h
    for group in range(len(targets) // _GROUP):
        moved = exchange(contexts, targets, gains, group * _GROUP, _GROUP, h, moved)
    for j in range(len(targets) // _GROUP * _GROUP, len(targets)):
        moved = exchange(contexts, targets, gains, j, 1, h, moved)
    return moved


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
def _logistic(score: np.float32) -> tuple[np.float32, np.float32]:
    """Return sigmoid(score) and log(1 + exp(score)) from tables. NaN stays within them."""
    limit = np.float32(_SCORE_LIMIT)
    score = score if score < limit else limit
    score = score if score > -limit else -limit
    at = np.uint32(score * np.float32(_STEPS) + np.float32(_SCORE_LIMIT * _STEPS + 0.5))
    return _SIGMOID[at], _SOFTPLUS[at]


@step
def _mean_row(weights: Weights, words: Array) -> Vector:
    starts, rows = weights.rows
    total, count = zero_row(weights.inputs), 0
    for word in words:
        for row in rows[starts[word] : starts[word + 1]]:
            total += load(weights.inputs, row)
        count += starts[word + 1] - starts[word]
    return np.float32(1 / count) * total


@step
def _add_to_rows(weights: Weights, words: Array, delta: Vector) -> None:
    starts, rows = weights.rows
    for word in words:
        for row in rows[starts[word] : starts[word + 1]]:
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
