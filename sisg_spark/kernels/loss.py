"""The held-out loss, for training and evaluation alike: the kernel's own, at a rate of zero."""

import numpy as np

from sisg_spark.kernels import sampling
from sisg_spark.kernels.sampling import Distribution, Examples, Sampler, SamplingOptions
from sisg_spark.kernels.sgd import Counters, Weights, learn
from sisg_spark.ragged import Array

MAX_TARGETS = 2_000_000
_DISTINCT_NEGATIVES = 16_384  # draws that all pairs share, so that few rows are needed
_SEED = 0  # not the run's: runs with different seeds are measured on the same examples


def draw_held_out(
    tokens: Array, options: SamplingOptions, distribution: Distribution
) -> tuple[Examples, Array]:
    """Return examples from `tokens`, and the words among which their targets are positions."""
    sampler = Sampler.start(options, distribution, [_SEED])
    buffer = Examples.buffer(options, MAX_TARGETS // (1 + options.negatives))
    sampling.draw_examples(tokens[: sampling.subsample(tokens, sampler)], 0, sampler, buffer)
    starts = buffer.starts[: buffer.size[0] + 1]
    sources, targets = buffer.sources[: starts[-1, 0]], buffer.targets[: starts[-1, 1]]
    shared = targets[:, 1:].reshape(-1)[:_DISTINCT_NEGATIVES].copy()
    targets[:, 1:] = np.random.default_rng(_SEED).choice(shared, targets[:, 1:].shape)
    words, positions = np.unique(targets, return_inverse=True)
    targets = positions.reshape(targets.shape).astype(np.int32)
    return Examples(sources, targets, starts, buffer.size), words


def mean_loss(weights: Weights, examples: Examples) -> float:
    """Return the mean loss of a pair with its negatives."""
    words = max(len(weights.rows.starts) - 1, len(weights.contexts.values))
    counters = Counters.zeros(words, examples.targets.shape[1] - 1)
    learn(weights, examples, 0.0, counters)
    return float(counters.totals[0] / counters.totals[1])
