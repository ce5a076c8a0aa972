"""Scoring held-out examples, at the temperature that makes their probabilities truest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.sgd import Examples
from sisg_spark.classifiers.learning.replica import Replica
from sisg_spark.corpus.labels import FIRST_LABEL
from sisg_spark.ragged import Array

_MOST_SCORES = 4_000_000  # examples times labels
_FEWEST_EXAMPLES = 200  # that are scored, however many labels there are
_LEAST_SCALE, _MOST_SCALE = 0.1, 5.0
_LONGEST_SHIFT = 2.0  # in one step
_NEWTON_STEPS = 10
_MANY_LABELS, _LIKELIEST = 20, 2


class Scored(NamedTuple):
    """Both have a row for each example, and a column for each label."""

    scores: Array
    is_true: Array

    @staticmethod
    def of(replica: Replica, examples: Examples, parts: int = 1) -> "Scored":
        """Score the first examples, as many as suit one of so many `parts` of an assessment."""
        labels = len(replica.outputs)
        starts = examples.starts[: max(_MOST_SCORES // labels // parts, _FEWEST_EXAMPLES)]
        is_true = np.zeros((len(starts), labels), np.bool_)
        rows, places = np.arange(len(starts)), starts
        while len(rows):  # Take each example's first label, then its second, and so on.
            is_true[rows, FIRST_LABEL - examples.ids[places]] = True
            has_more = examples.ids[places + 1] <= FIRST_LABEL
            rows, places = rows[has_more], places[has_more] + 1
        return Scored(replica.scores(Examples(examples.ids, starts)), is_true)


class Assessment(NamedTuple):
    """A score is calibrated as `scale * score + shift`. Under softmax, a shift changes nothing."""

    rows: int
    precision_at_1: float
    loss: float  # at its own best scale and shift
    scale: float
    shift: float


def assess(scored: Scored, loss: str) -> Assessment:
    scores, is_true = scored
    rows, labels = scores.shape
    precision = float(is_true[np.arange(rows), scores.argmax(axis=1)].mean())
    if loss != "ova":
        targets = is_true / is_true.sum(axis=1, keepdims=True)
        return Assessment(rows, precision, *_fitted(scores, targets, _softmax_moments))

    mean_loss, scale, shift = _fitted(scores, is_true, _sigmoid_moments)
    if labels > _MANY_LABELS:  # The unlikely ones would rule the fit, and no threshold lies there.
        likeliest = np.argpartition(scores, -_LIKELIEST, axis=1)[:, -_LIKELIEST:]
        scores, is_true = (np.take_along_axis(each, likeliest, axis=1) for each in scored)
        _, scale, shift = _fitted(scores, is_true, _sigmoid_moments)
    return Assessment(rows, precision, mean_loss, scale, shift)


def _fitted(
    scores: Array, targets: Array, moments: Callable[..., tuple[float, Array, Array]]
) -> tuple[float, float, float]:
    """Return the least mean loss, with its scale and shift. The loss is convex in them."""
    observed = np.array([_sum(targets * scores), _sum(targets)])
    point = np.array([1.0, 0.0])
    for _ in range(_NEWTON_STEPS):
        _, expected, curvature = moments(scores, *point.astype(np.float32))
        step = np.linalg.solve(curvature + 1e-6 * np.eye(2), observed - expected)
        step /= max(2 * abs(step[0]) / point[0], abs(step[1]) / _LONGEST_SHIFT, 1)
        if abs(step).max() < 0.01 or not _LEAST_SCALE < point[0] + step[0] < _MOST_SCALE:
            break
        point += step
    log_normaliser, _, _ = moments(scores, *point.astype(np.float32))
    return float(log_normaliser - point @ observed) / len(scores), float(point[0]), float(point[1])


# These two return the summed logarithm of the normaliser, and its first and second derivatives.


def _softmax_moments(scores: Array, scale: float, _: float) -> tuple[float, Array, Array]:
    highest = scores.max(axis=1, keepdims=True)
    chances = np.exp(scale * (scores - highest))
    totals = chances.sum(axis=1, keepdims=True)
    chances /= totals
    means = (chances * scores).sum(axis=1, keepdims=True)
    variance = _sum(chances * (scores - means) ** 2)
    expected = np.array([_sum(means), len(scores)])
    return _sum(scale * highest + np.log(totals)), expected, np.diag([variance, 1])


def _sigmoid_moments(scores: Array, scale: float, shift: float) -> tuple[float, Array, Array]:
    scaled = scale * scores + shift
    odds = np.exp(-np.abs(scaled))
    chances = np.where(scaled > 0, 1, odds) / (1 + odds)
    variances = odds / (1 + odds) ** 2
    mixed = _sum(variances * scores)
    curvature = np.array([[_sum(variances * scores**2), mixed], [mixed, _sum(variances)]])
    expected = np.array([_sum(chances * scores), _sum(chances)])
    return _sum(np.maximum(scaled, 0) + np.log1p(odds)), expected, curvature


def _sum(values: Array) -> float:
    return float(values.sum(dtype=np.float64))
