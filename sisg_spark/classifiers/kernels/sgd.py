"""Learning from labelled rows. The model is fastText's, and the steps are AdaGrad's.

    hidden = the mean of the text's input rows
    error = target - softmax(outputs @ hidden)      or sigmoids, if rows have several labels
    gradient = error @ outputs

Each row steps by its rate over the root of its summed squared errors. So a rare word is learnt from
a few examples, and a frequent one settles. Each example leaves a random share of its rows out
(dropout), which keeps the model from leaning on any one of them.

The last column is special. In `hidden` it is 1, so there an output row has its label's bias. An
input row keeps its squared errors there, in the cache lines that are being fetched anyway.
"""

import math
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.dictionary import hash_word
from sisg_spark.corpus.labels import FIRST_LABEL
from sisg_spark.ragged import Array, Ragged
from sisg_spark.simd.jit import kernel, step
from sisg_spark.simd.rows import Matrix, add_to, dot, load, prefetch, store, zero_row
from sisg_spark.text.lexicon import SENTENCE_END

PRIOR_SQUARES = np.float32(1)  # added under each root, so that a first step is not a whole one
_NEGLIGIBLE = 0.1  # divided by 100 more than the labels: a smaller error takes no step
_ZERO, _ONE = np.float32(0), np.float32(1)
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Features(NamedTuple):
    """The input rows of each word. A word's place is its id + 1, so a sentence's end is first."""

    rows: Ragged  # its own, if it has one, and those of its character n-grams
    hashes: Array
    word_ngrams: int
    buckets: int  # Their rows follow the words'.


class Weights(NamedTuple):
    inputs: Matrix
    outputs: Matrix
    output_squares: Array
    masks: Matrix  # ones in all columns but the last, and a one in the last
    last: int


class Options(NamedTuple):
    is_one_vs_all: bool
    dropout: float
    usual_rows: float  # of a text, after dropout
    input_rate: float
    output_rate: float


class Examples(NamedTuple):
    ids: Array  # as in the encoded corpus
    starts: Array  # of the examples, in the order to take them


class Scratch(NamedTuple):
    rows: Array  # as many as any text has
    errors: Array  # one for each label
    random: Array  # the generator's state


@kernel
def learn(
    examples: Examples,
    decay: tuple[float, float],
    features: Features,
    options: Options,
    weights: Weights,
    scratch: Scratch,
) -> float:
    """Train, with the rates multiplied by `decay` from start to end. Return the summed loss."""
    loss = 0.0
    for number, start in enumerate(examples.starts):
        labels, words = _parts(examples.ids, start)
        rows = scratch.rows[: _list_rows(words, features, options.dropout, weights, scratch)]
        if not len(rows):
            continue
        hidden = _hidden(weights, rows)
        for label in range(len(scratch.errors)):
            scratch.errors[label] = dot(hidden, load(weights.outputs, label))
        if options.is_one_vs_all:
            loss += _sigmoid_errors(scratch.errors, labels)
        else:
            loss += _softmax_errors(scratch.errors, labels)
        left = decay[0] + (decay[1] - decay[0]) * number / len(examples.starts)
        _take_steps(weights, hidden, rows, scratch.errors, left, options)
    return loss


@kernel
def hidden_vectors(
    examples: Examples, features: Features, weights: Weights, scratch: Scratch, vectors: Matrix
) -> None:
    for number, start in enumerate(examples.starts):
        _, words = _parts(examples.ids, start)
        rows = scratch.rows[: _list_rows(words, features, 0.0, weights, scratch)]
        store(vectors, number, _hidden(weights, rows))


@step
def _take_steps(
    weights: Weights, hidden: Array, rows: Array, errors: Array, left: float, options: Options
) -> None:
    gradient = zero_row(weights.inputs)
    squared_error, squared_hidden = _ZERO, dot(hidden, hidden)
    negligible = np.float32(_NEGLIGIBLE / (100 + len(errors)))
    output_rate = np.float32(left * options.output_rate)
    for label, error in enumerate(errors):
        if abs(error) > negligible:
            gradient += error * load(weights.outputs, label)
            squared_error += error * error
            weights.output_squares[label] += error * error * squared_hidden
            root = np.float32(math.sqrt(PRIOR_SQUARES + weights.output_squares[label]))
            add_to(weights.outputs, label, output_rate * error / root, hidden)
    if not squared_error:
        return

    # A row says more about a short text than about a long one.
    weight = np.float32(math.sqrt(options.usual_rows / len(rows)))
    gradient = np.float32(left * options.input_rate) * weight * gradient * load(weights.masks, 0)
    square = weight * weight * squared_error
    counted = square * load(weights.masks, 1)
    for row in rows:
        squares = PRIOR_SQUARES + weights.inputs.values[row, weights.last] + square
        moved = _ONE / np.float32(math.sqrt(squares)) * gradient + counted
        store(weights.inputs, row, load(weights.inputs, row) + moved)


@step
def _hidden(weights: Weights, rows: Array) -> Array:
    total = zero_row(weights.inputs)
    for row in rows:
        total += load(weights.inputs, row)
    hidden: Array = total * load(weights.masks, 0) / np.float32(len(rows)) + load(weights.masks, 1)
    return hidden


@step
def _softmax_errors(scores: Array, labels: Array) -> float:
    """Turn scores into errors, and return the loss. Several labels share the target."""
    highest = scores[0]
    for score in scores:
        highest = max(highest, score)
    true_score = 0.0
    for label in labels:
        true_score += (scores[FIRST_LABEL - label] - highest) / len(labels)
    for label in range(len(scores)):
        scores[label] = _exp_of_negative(scores[label] - highest)
    total = _ZERO
    for score in scores:
        total += score
    for label in range(len(scores)):
        scores[label] /= -total
    for label in labels:
        scores[FIRST_LABEL - label] += 1 / len(labels)
    return math.log(total) - true_score


@step
def _sigmoid_errors(scores: Array, labels: Array) -> float:
    """Turn scores into errors, and return the loss."""
    loss = 0.0
    for label in labels:
        loss -= scores[FIRST_LABEL - label]
    for score in scores:
        loss += max(score, 0.0)
    for label in range(len(scores)):
        odds = _exp_of_negative(-abs(scores[label]))
        scores[label] = -(_ONE if scores[label] > 0 else odds) / (_ONE + odds)
    likelihood = 1.0  # of each label's likelier answer. It takes one logarithm, and not many.
    for error in scores:
        likelihood *= max(-error, _ONE + error)
    for label in labels:
        scores[FIRST_LABEL - label] += _ONE
    return loss - math.log(max(likelihood, 1e-300))


@step
def _exp_of_negative(x: np.float32) -> np.float32:
    """Return exp(x / 64) ** 64, by a short series, in a form that loops can vectorise."""
    small = max(x, np.float32(-20)) / np.float32(64)
    power = _ONE + small * (_ONE + small * (np.float32(1 / 2) + small * np.float32(1 / 6)))
    for _ in range(6):
        power *= power
    return power


@step
def _parts(ids: Array, start: int) -> tuple[Array, Array]:
    """Return an example's labels, and the ids from its first word on."""
    first_word = start
    while ids[first_word] <= FIRST_LABEL:
        first_word += 1
    return ids[start:first_word], ids[first_word:]


@step
def _list_rows(
    words: Array, features: Features, dropout: float, weights: Weights, scratch: Scratch
) -> int:
    """List and prefetch the rows of a text's words and n-grams. Return how many are kept."""
    starts, word_rows = features.rows
    random, count = scratch.random[0], 0
    least = np.uint64(dropout * 2.0**32)
    for at, word in enumerate(words):
        place = word + 1
        for row in word_rows[starts[place] : starts[place + 1]]:
            random = random * _MULTIPLIER + _INCREMENT
            scratch.rows[count] = row
            count += random >> np.uint64(32) >= least
        if word == SENTENCE_END:
            break
        run = hash_word(np.uint64(0), features.hashes[place])
        for later in words[at + 1 : at + features.word_ngrams]:
            run = hash_word(run, features.hashes[later + 1])
            random = random * _MULTIPLIER + _INCREMENT
            scratch.rows[count] = len(features.hashes) + np.int64(run % np.uint64(features.buckets))
            count += random >> np.uint64(32) >= least
            if later == SENTENCE_END:
                break
    scratch.random[0] = random
    for row in scratch.rows[:count]:
        prefetch(weights.inputs, row)
    return count
