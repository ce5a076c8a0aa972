"""Scoring held-out examples, at the temperature that makes their probabilities truest."""

from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.sgd import Examples
from sisg_spark.classifiers.learning.replica import Replica
from sisg_spark.corpus.labels import FIRST_LABEL
from sisg_spark.ragged import Array

_MOST_SCORES = 4_000_000  # examples times labels
_FEWEST_EXAMPLES = 200  # that are scored, however many labels there are
_LEAST_SCALE, _MOST_SCALE = 0.1, 5.0
_NEWTON_STEPS = 8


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
    rows: int
    precision_at_1: float
    loss: float  # at this scale
    scale: float  # of the scores: one over the temperature


def assess(scored: Scored, loss: str) -> Assessment:
    scores, is_true = scored
    is_one_vs_all = loss == "ova"
    targets = is_true / (1 if is_one_vs_all else is_true.sum(axis=1, keepdims=True))
    true_score = float((targets * scores).sum())

    scale = 1.0
    for _ in range(_NEWTON_STEPS):  # The loss is convex in the scale.
        _, mean, variance = _moments(scores, scale, is_one_vs_all)
        step = (true_score - mean) / max(variance, 1e-9)
        scale = float(np.clip(scale + np.clip(step, -scale / 2, scale), _LEAST_SCALE, _MOST_SCALE))
        if abs(step) < 0.01 * scale:
            break
    log_partition, _, _ = _moments(scores, scale, is_one_vs_all)
    rows = len(scores)
    right = is_true[np.arange(rows), scores.argmax(axis=1)]
    return Assessment(rows, float(right.mean()), (log_partition - scale * true_score) / rows, scale)


def _moments(scores: Array, scale: float, is_one_vs_all: bool) -> tuple[float, float, float]:
    """Return the summed logarithm of the normaliser, and its first two derivatives by `scale`."""
    scaled = np.float32(scale) * scores
    if is_one_vs_all:
        odds = np.exp(-np.abs(scaled))
        logarithms = np.maximum(scaled, 0) + np.log1p(odds)
        chances = np.where(scaled > 0, 1, odds) / (1 + odds)
        means = chances * scores
    else:
        highest = scaled.max(axis=1, keepdims=True)
        chances = np.exp(scaled - highest)
        totals = chances.sum(axis=1, keepdims=True)
        logarithms = highest + np.log(totals)
        chances /= totals
        means = (chances * scores).sum(axis=1)
    variance = _sum(chances * scores * scores) - _sum(means * means)
    return _sum(logarithms), _sum(means), variance


def _sum(values: Array) -> float:
    return float(values.sum(dtype=np.float64))
