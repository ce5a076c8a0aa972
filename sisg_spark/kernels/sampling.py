"""Every random choice of training: which tokens stay, how wide a window is, and the negatives."""

from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.jit import kernel, step
from sisg_spark.ragged import Array
from sisg_spark.text.lexicon import SENTENCE_END

POOL = 256  # negatives in use at one time; a power of two, and small enough to stay in cache
LEAST_DRAWS = 30  # for which a word's context row is worth holding only to be a negative
_BATCH_PAIRS = 1024
_OWN_CACHE_LINES = 32  # pads a few hot numbers, so that no two threads write to one cache line
_CERTAIN = 2**32 - 1  # chances are uint32 thresholds


def keep_probability(counts: Array, frequent_threshold: float) -> Array:
    """Return sqrt(t/f) + t/f, at most 1. A threshold of zero keeps everything."""
    if frequent_threshold == 0:
        return np.ones(len(counts))
    ratio = frequent_threshold * counts.sum() / counts
    probability: Array = np.minimum(np.sqrt(ratio) + ratio, 1)
    return probability


def negative_probability(counts: Array) -> Array:
    weights: Array = np.sqrt(counts.astype(np.float64))
    return weights / float(weights.sum())


def slice_negatives(
    probability: Array, occurs: Array, draws: float, seed: list[int], worker: int
) -> Array:
    """Return one worker's weights: zero for most words that it lacks and would seldom draw.

    One that stays is drawn the more often, so every word's expected draws are the paper's. The
    workers take turns at a word, which keeps its draws over the whole round close to that too.
    """
    chance = np.minimum(probability * max(draws / LEAST_DRAWS, 2), 1)
    chance[0] = chance[occurs] = 1
    turn = np.random.default_rng(seed).random(len(chance)) + worker * chance
    weights: Array = probability / chance * (turn - np.floor(turn) < chance)
    return weights


class Distribution(NamedTuple):
    """What is drawn for each word of the vocabulary."""

    keep: Array  # uint32: the chance that a token of the word survives subsampling
    alias: Array  # uint32 (words, 2): the chance to take this slot's word, and the word otherwise

    @staticmethod
    def of(counts: Array, frequent_threshold: float) -> "Distribution":
        return Distribution.weighted(
            keep_probability(counts, frequent_threshold), negative_probability(counts)
        )

    @staticmethod
    def weighted(keep: Array, weights: Array) -> "Distribution":
        alias = np.empty((len(keep), 2), np.uint32)
        _build_alias(weights / weights.mean(), alias, np.empty(len(keep), np.int64))
        return Distribution((keep * _CERTAIN).astype(np.uint32), alias)


class SamplingOptions(NamedTuple):
    """How examples are made from text."""

    cbow: bool
    window: int
    negatives: int
    reuse: int = 1  # how many times each drawn negative is used


class Sampler(NamedTuple):
    """One thread's source of randomness."""

    options: SamplingOptions
    distribution: Distribution
    state: Array  # uint64: the generator, and the number of negatives handed out
    pool: Array  # int32: a ring of the latest negatives

    @staticmethod
    def start(options: SamplingOptions, distribution: Distribution, seed: list[int]) -> "Sampler":
        state = np.zeros(_OWN_CACHE_LINES, np.uint64)
        state[:1] = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        sampler = Sampler(options, distribution, state, np.empty(POOL, np.int32))
        draw_negatives(sampler, sampler.pool)
        return sampler


class Examples(NamedTuple):
    """A batch in which the source words of each example predict the targets of its pairs.

    In skip-gram the source is the centre word, and there is a pair for each word around it.
    In CBOW the sources are the words around, and the one pair is for the centre word.
    """

    sources: Array  # int32 words
    targets: Array  # int32 (pairs, 1 + negatives): the true word, then its negatives
    starts: Array  # int32 (examples + 1, 2): where an example's sources start, and its pairs
    size: Array  # its first number says how many examples are filled

    @staticmethod
    def buffer(options: SamplingOptions, pairs: int = _BATCH_PAIRS) -> "Examples":
        room = pairs + 2 * options.window
        return Examples(
            sources=np.zeros(room, np.int32),
            targets=np.zeros((room, 1 + options.negatives), np.int32),
            starts=np.zeros((room + 1, 2), np.int32),
            size=np.zeros(_OWN_CACHE_LINES, np.int64),
        )


@kernel
def subsample(tokens: Array, sampler: Sampler) -> int:
    """Move the surviving tokens and every sentence end to the front, and return their number."""
    size = 0
    for word in tokens:
        tokens[size] = word
        chance = sampler.distribution.keep[max(word, 0)]
        size += (word == SENTENCE_END) | (_random(sampler) >> np.uint64(32) <= chance)
    return size


@kernel
def draw_examples(words: Array, position: int, sampler: Sampler, buffer: Examples) -> int:
    """Fill `buffer` with examples from `words[position:]`, and return where to continue."""
    options = sampler.options
    around, centre = buffer.targets[:, 0], buffer.sources
    if options.cbow:
        around, centre = centre, around
    examples = surrounding = 0
    while position < len(words) and surrounding + 2 * options.window <= len(around):
        if words[position] != SENTENCE_END:
            first, last = _window(words, position, 1 + _below(sampler, options.window))
            if first < last:
                for other in range(first, last):
                    around[surrounding] = words[other + (other >= position)]
                    surrounding += 1
                centre[examples] = words[position]
                examples += 1
                buffer.starts[examples, 0] = surrounding if options.cbow else examples
                buffer.starts[examples, 1] = examples if options.cbow else surrounding
        position += 1
    buffer.size[0] = examples
    _hand_out_negatives(sampler, buffer.targets[: buffer.starts[examples, 1]])
    return position


@kernel
def draw_negatives(sampler: Sampler, words: Array) -> None:
    """Fill `words` with independent draws in proportion to count^0.5."""
    for i in range(len(words)):
        words[i] = _negative(sampler)


@step
def _window(words: Array, position: int, reach: int) -> tuple[int, int]:
    """Return the first and last position within `reach` and within the sentence."""
    first = last = position
    while first > max(position - reach, 0) and words[first - 1] != SENTENCE_END:
        first -= 1
    while last < min(position + reach, len(words) - 1) and words[last + 1] != SENTENCE_END:
        last += 1
    return first, last


@step
def _hand_out_negatives(sampler: Sampler, targets: Array) -> None:
    """Give each pair its negatives, of which only one in `reuse` is a row not yet in cache.

    The other draws go to older members of the pool, evenly spaced. So each negative is used
    exactly `reuse` times, about POOL draws apart and therefore against different centre words.
    """
    reuse = sampler.options.reuse
    spacing = POOL // reuse
    newest, turn = divmod(np.int64(sampler.state[1]), reuse)
    for pair in range(len(targets)):
        for column in range(1, targets.shape[1]):
            if turn == 0:
                sampler.pool[newest & (POOL - 1)] = _negative(sampler)
            targets[pair, column] = sampler.pool[(newest - turn * spacing) & (POOL - 1)]
            turn += 1
            if turn == reuse:
                newest, turn = newest + 1, np.int64(0)
    sampler.state[1] = newest * reuse + turn


@step
def _negative(sampler: Sampler) -> int:
    alias = sampler.distribution.alias
    slot = _below(sampler, len(alias))
    chance, other = alias[slot, 0], alias[slot, 1]
    return slot if _random(sampler) >> np.uint64(32) <= chance else int(other)


@step
def _below(sampler: Sampler, limit: int) -> int:
    return int((_random(sampler) >> np.uint64(11)) * 2.0**-53 * limit)


@step
def _random(sampler: Sampler) -> np.uint64:
    """Return the next 64 bits of SplitMix64."""
    sampler.state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = sampler.state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _build_alias(shares: Array, alias: Array, waiting: Array) -> None:
    """Build Vose's alias table from shares whose mean is 1.

    `waiting` holds two stacks: words below their share from its front, the rest from its back.
    """
    small, large = 0, len(shares)
    for word in range(len(shares)):
        alias[word, 0], alias[word, 1] = _CERTAIN, word
        if shares[word] < 1:
            waiting[small] = word
            small += 1
        else:
            large -= 1
            waiting[large] = word
    while small > 0 and large < len(shares):
        word, donor = waiting[small - 1], waiting[large]
        alias[word, 0], alias[word, 1] = shares[word] * _CERTAIN, donor
        shares[donor] -= 1 - shares[word]
        if shares[donor] < 1:
            waiting[small - 1] = donor
            large += 1
        else:
            small -= 1
