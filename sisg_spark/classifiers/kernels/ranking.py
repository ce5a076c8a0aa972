"""From a text's vector to the probabilities of labels, by fastText's arithmetic.

Users filter at fixed thresholds, so its quirks are kept: it reads sigmoids from a table, and adds
0.00001 to each probability. The one difference is that none is above 1 here.
"""

import math
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.heap import Heap, lowest, offer, sort
from sisg_spark.ragged import Array
from sisg_spark.simd.jit import kernel, step
from sisg_spark.simd.rows import Matrix, dot, load

SOFTMAX, SIGMOIDS, TREE = range(3)
KINDS = {"softmax": SOFTMAX, "ova": SIGMOIDS, "ns": SIGMOIDS, "hs": TREE}

_TINY = 1e-5
_REACH, _STEPS = 8, 512  # of the table of sigmoids
_SIGMOIDS = (1 / (1 + np.exp(-np.linspace(-_REACH, _REACH, _STEPS + 1)))).astype(np.float32)


class Labels(NamedTuple):
    kind: int
    outputs: Matrix
    children: Array  # of each inner node of the tree
    parents: Array  # of each node, as a row of `children`


class Best(NamedTuple):
    """Each text's likeliest labels, in rows that are as long as the most that any asks for."""

    counts: Array  # how many each text asks for, and afterwards how many it has
    labels: Array
    probabilities: Array


class Scratch(NamedTuple):
    heap: Heap
    values: Array  # float32, one for each label and one more
    nodes: Array

    @staticmethod
    def of(labels: Labels) -> "Scratch":
        size = len(labels.outputs.values) + 1
        return Scratch(Heap.of(size), np.zeros(size, np.float32), np.zeros(size, np.int32))


@kernel
def best_labels(vectors: Matrix, labels: Labels, scratch: Scratch, best: Best) -> None:
    for text, wanted in enumerate(best.counts):
        if not wanted:
            continue
        if labels.kind == TREE:
            found = _search_tree(vectors, text, labels, scratch, wanted)
        else:
            found = _search_all(vectors, text, labels, scratch, wanted)
        sort(scratch.heap, found)
        best.counts[text] = found
        for place in range(found):
            best.labels[text, place] = scratch.heap.items[place]
            best.probabilities[text, place] = min(math.exp(scratch.heap.scores[place]), 1)


@kernel
def probabilities_of(
    vectors: Matrix, labels: Labels, scratch: Scratch, asked: Array, probabilities: Array
) -> None:
    """Fill in the probability of one label for each text."""
    count = len(labels.outputs.values)
    for text, label in enumerate(asked):
        if labels.kind == TREE:
            node, score = label, np.float32(0)
            while node < 2 * count - 2:
                inner = labels.parents[node]
                second = _sigmoid(dot(load(vectors, text), load(labels.outputs, inner)))
                score += _log(second if labels.children[inner, 1] == node else 1 - second)
                node = count + inner
        else:
            _fill_probabilities(vectors, text, labels, scratch.values[:count])
            score = _log(scratch.values[label])
        probabilities[text] = min(math.exp(score), 1)


@step
def _search_all(vectors: Matrix, text: int, labels: Labels, scratch: Scratch, wanted: int) -> int:
    probabilities = scratch.values[: len(labels.outputs.values)]
    _fill_probabilities(vectors, text, labels, probabilities)
    found, floor = 0, 0.0  # The floor is a little under the heap's lowest, to spare logarithms.
    for label, probability in enumerate(probabilities):
        if probability + _TINY >= floor:
            found = offer(scratch.heap, found, wanted, _log(probability), label)
            floor = 0.999 * math.exp(lowest(scratch.heap, found, wanted))
    return found


@step
def _search_tree(vectors: Matrix, text: int, labels: Labels, scratch: Scratch, wanted: int) -> int:
    """Go down depth first. As in fastText, a label whose probability is under 0.00001 is missed."""
    count = len(labels.outputs.values)
    nodes, scores = scratch.nodes, scratch.values  # a stack
    nodes[0], scores[0] = 2 * count - 2, 0
    found, depth = 0, 1
    while depth:
        depth -= 1
        node, score = nodes[depth], scores[depth]
        if score < max(_log(0), lowest(scratch.heap, found, wanted)):
            continue
        if node < count:
            found = offer(scratch.heap, found, wanted, score, node)
            continue
        inner = node - count
        second = _sigmoid(dot(load(vectors, text), load(labels.outputs, inner)))
        nodes[depth], scores[depth] = labels.children[inner, 1], score + _log(second)
        nodes[depth + 1], scores[depth + 1] = labels.children[inner, 0], score + _log(1 - second)
        depth += 2
    return found


@step
def _fill_probabilities(vectors: Matrix, text: int, labels: Labels, values: Array) -> None:
    vector = load(vectors, text)
    highest = np.float32(-np.inf)
    for label in range(len(values)):
        values[label] = dot(vector, load(labels.outputs, label))
        highest = max(highest, values[label])
    if labels.kind == SIGMOIDS:
        for label, score in enumerate(values):
            values[label] = _sigmoid_from_table(score)
        return
    total = np.float32(0)
    for label, score in enumerate(values):
        values[label] = math.exp(score - highest)
        total += values[label]
    for label in range(len(values)):
        values[label] /= total


@step
def _sigmoid_from_table(score: np.float32) -> np.float32:
    if abs(score) <= _REACH:
        return np.float32(_SIGMOIDS[int((score + np.float32(_REACH)) * (_STEPS / _REACH / 2))])
    return np.float32(score > 0)


@step
def _sigmoid(score: np.float32) -> np.float32:
    return np.float32(1 / (np.float32(1) + np.float32(math.exp(-score))))


@step
def _log(probability: float | np.float32) -> np.float32:
    return np.float32(math.log(np.float32(probability) + _TINY))
