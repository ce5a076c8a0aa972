"""The kernel alone, with no Spark, beside this machine's limits. Two threads do each.

    kernel.py CORPUS [--dims 100 300]

The limits are the rate of multiply-adds in registers, and of updates to random rows of a table as
large as the model, with and without prefetching, whichever is higher.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa

from sisg_spark.kernels import hogwild
from sisg_spark.kernels.sampling import Distribution, Sampler, SamplingOptions, keep_probability
from sisg_spark.kernels.simd import Matrix, load, padded, prefetch, store
from sisg_spark.kernels.weights import Weights
from sisg_spark.ragged import Ragged
from sisg_spark.text.ngrams import Subwords

THREADS, BLOCK = 2, 1 << 14


@numba.njit(nogil=True)
def multiply_adds(table, times):
    row, step, factor = load(table, 0), load(table, 1), np.float32(0.5)
    for _ in range(times):
        row = step + factor * row
    store(table, 0, row)


@numba.njit(nogil=True)
def update_rows(table, rows, ahead):
    step = load(table, 0)
    for at in range(len(rows) - ahead):
        prefetch(table, rows[at + ahead])
        store(table, rows[at], load(table, rows[at]) + step)


def seconds_of(work):
    """Return the best of three, with `work(thread)` on every thread."""
    times = []
    for _ in range(3):
        with ThreadPoolExecutor(THREADS) as pool:
            started = time.perf_counter()
            list(pool.map(work, range(THREADS)))
        times.append(time.perf_counter() - started)
    return min(times)


def limits(table):
    """Return a thread's multiply-adds a second, and its row updates a second."""
    times = 50_000_000
    arithmetic = 192 * times / seconds_of(lambda _: multiply_adds(Matrix.zeros(2, 192), times))
    rows = np.random.default_rng(0).integers(len(table.values), size=(THREADS, 5_000_000))
    best = min(seconds_of(lambda t, n=n: update_rows(table, rows[t], n)) for n in (0, 4, 16))
    return arithmetic, rows.shape[1] / best


def encode(corpus):
    """Return the tokens, the words' counts, and each word's rows."""
    text = corpus.read_text().replace("\n", " \0 ").split(" ")
    counted = [(w, n) for w, n in Counter(text).most_common() if n >= 5 and w != "\0"]
    ids = {word: at for at, (word, _) in enumerate(counted)} | {"\0": -1}
    tokens = np.array([ids[word] for word in text if word in ids], np.int32)
    starts, buckets = Subwords(3, 6, 2_000_000).of(pa.array([w for w, _ in counted])).buckets
    own = np.arange(len(counted))
    rows = np.insert(len(own) + np.unique(buckets, return_inverse=True)[1], starts[:-1], own)
    rows = Ragged(starts + np.arange(len(starts)), rows.astype(np.int32))
    return tokens, np.array([n for _, n in counted]), rows


def epoch(weights, tokens, counts, reuse):
    options, distribution = SamplingOptions(False, 5, 5, reuse), Distribution.of(counts, 1e-4)
    samplers = [Sampler.start(options, distribution, [thread]) for thread in range(THREADS)]
    starts = range(0, len(tokens), BLOCK)
    blocks = (hogwild.Block(tokens[at : at + BLOCK].copy(), (0.02, 0.02)) for at in starts)
    started = time.perf_counter()
    progress, _ = hogwild.train(weights, blocks, samplers)
    return time.perf_counter() - started, progress.pairs


def main(corpus, dims, reuse):
    tokens, counts, rows = encode(corpus)
    kept = counts * keep_probability(counts, 1e-4)
    for dim in dims:
        start = np.random.default_rng(0).uniform(-1 / dim, 1 / dim, (rows.values.max() + 1, dim))
        weights = Weights.at_one_rate(
            Matrix.of(start), Matrix.zeros(len(counts), dim), rows, rows.lengths
        )
        seconds, pairs = min(epoch(weights, tokens, counts, reuse) for _ in range(3))
        seconds *= THREADS
        # A target costs three multiply-adds a number, and an input row two additions.
        targets, inputs = 6 * pairs, kept @ rows.lengths
        arithmetic = padded(dim) * (3 * targets + 2 * inputs) / seconds
        most_arithmetic, most_updates = limits(weights.inputs)
        updates = (targets + inputs) / seconds
        print(f"{dim} dimensions: {counts.sum() / seconds:,.0f} tokens a second a thread")
        print(f"  {arithmetic / 1e9:.1f} of at most {most_arithmetic / 1e9:.1f} G multiply-adds")
        print(f"  {updates / 1e6:.1f} M row updates; random rows reach {most_updates / 1e6:.1f} M")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--dims", type=int, nargs="+", default=[100, 300])
    parser.add_argument("--reuse", type=int, default=8)
    main(**vars(parser.parse_args()))
