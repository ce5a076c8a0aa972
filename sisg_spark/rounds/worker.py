"""A worker's task in one round: read its rows, train on its slice, and write the deltas."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from sisg_spark.kernels import hogwild
from sisg_spark.kernels.deltas import deltas_between, row_curvature
from sisg_spark.kernels.hogwild import Block, Progress
from sisg_spark.kernels.rows import narrow
from sisg_spark.kernels.sampling import Distribution, Sampler, SamplingOptions, draw_negatives
from sisg_spark.kernels.sgd import Weights, word_vectors
from sisg_spark.kernels.simd import Matrix
from sisg_spark.ragged import Array, divide
from sisg_spark.rounds.checkpoint import Snapshot
from sisg_spark.rounds.deltas_file import DeltasFile
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.plan import CONTEXTS, INPUTS
from sisg_spark.rounds.progress import post_progress
from sisg_spark.rounds.replica import Replica, all_word_rows
from sisg_spark.storage.arrays import ArrayFile, save_arrays
from sisg_spark.storage.location import Location

_BLOCK_TOKENS = 1 << 14  # what a thread takes at a time
_MOMENT_SAMPLE = 4000


class RoundAttempt(NamedTuple):
    """One attempt at one round."""

    number: int
    folder: str
    threads: int


class WorkerResult(NamedTuple):
    deltas: DeltasFile
    moments: str | None  # one worker samples these for all
    progress: Progress
    metrics: Metrics


def train_slice(snapshot: Snapshot, attempt: RoundAttempt, worker: int) -> WorkerResult:
    run, settings, metrics = snapshot.run, snapshot.run.settings, Metrics()
    span = _slice(snapshot, attempt.number, worker)
    with metrics.transferring():
        occurrences = np.zeros(run.size.words + 1, np.int64)  # the last is for sentence ends
        for ids in run.training.read(snapshot.corpus, span):
            np.add.at(occurrences, ids, 1)
        occurrences = occurrences[:-1]
        needed, rows = narrow(all_word_rows(snapshot), occurrences > 0, run.size.rows[INPUTS])
        inputs = Replica.read(snapshot, INPUTS, needed, metrics)
        # Any word may be drawn as a negative.
        contexts = Replica.read(snapshot, CONTEXTS, np.arange(run.size.words), metrics)
    weights = Weights(inputs.table, contexts.table, rows)

    cbow = settings.algorithm == "cbow"
    options = SamplingOptions(cbow, settings.window, settings.negatives, run.plan.negative_reuse)
    words_file = snapshot.corpus / run.vocabulary.words.file
    distribution = distribution_of(words_file, settings.frequent_threshold)
    seed = [settings.seed, attempt.number, worker]
    samplers = [Sampler.start(options, distribution, [*seed, t]) for t in range(attempt.threads)]
    folder = snapshot.folder / attempt.folder
    report = post_progress(folder, worker)
    with metrics.computing():
        blocks = _blocks(snapshot, attempt.number, span)
        progress, counters = hogwild.train(weights, blocks, samplers, report)
    report(progress)

    moments = None
    # The last worker samples for all, since no slice is longer than its own.
    if settings.merge == "curvature" and 0 < worker == run.plan.workers - 1:
        sampled = _second_moments(weights, occurrences, samplers[0], settings.dim)
        moments = save_arrays(folder, "moments", **sampled)
    with metrics.transferring():
        input_curvature = row_curvature(counters.source_curvature, rows, len(inputs.table.values))
        deltas = chain(
            _deltas(inputs, input_curvature, settings.dim),
            _deltas(contexts, counters.target_curvature, settings.dim),
        )
        file = DeltasFile.write(folder, len(run.plan.shards), deltas)
    metrics.bytes_written += sum(file.sizes)
    return WorkerResult(file, moments, progress, metrics)


@lru_cache(maxsize=1)
def distribution_of(words_file: Location, frequent_threshold: float) -> Distribution:
    return Distribution.of(ArrayFile(words_file).array("counts"), frequent_threshold)


def _slice(snapshot: Snapshot, number: int, worker: int) -> range:
    _, start, stop = snapshot.run.plan.rounds[number]
    size = snapshot.run.training.size
    return divide(range(round(start * size), round(stop * size)), snapshot.run.plan.workers)[worker]


def _blocks(snapshot: Snapshot, number: int, span: range) -> Iterator[Block]:
    """Stream the slice. Every worker's rate falls on the one schedule of the whole run."""
    settings = snapshot.run.settings
    epoch, start, stop = snapshot.run.plan.rounds[number]

    def rate(tokens_done: int) -> float:
        epochs_done = epoch + start + (stop - start) * tokens_done / len(span)
        return settings.lr * max(1 - epochs_done / settings.epochs, 0)

    done = 0
    for ids in snapshot.run.training.read(snapshot.corpus, span):
        for first in range(0, len(ids), _BLOCK_TOKENS):
            tokens = ids[first : first + _BLOCK_TOKENS].copy()
            yield Block(tokens, (rate(done), rate(done + len(tokens))))
            done += len(tokens)


def _second_moments(
    weights: Weights, occurrences: Array, sampler: Sampler, dim: int
) -> dict[str, Array]:
    """Sample the word vectors and the context rows, each as often as training meets it."""
    negatives = np.empty(_MOMENT_SAMPLE // 2, np.int32)
    draw_negatives(sampler, negatives)
    chances = occurrences * sampler.distribution.keep.astype(np.float64)
    words: Array = np.zeros(0, np.int32)
    if chances.any():
        random = np.random.default_rng(negatives)
        words = random.choice(len(chances), _MOMENT_SAMPLE, p=chances / chances.sum())
    vectors = Matrix.zeros(len(words), dim)
    word_vectors(weights, words.astype(np.int32), vectors)
    samples = {
        "contexts": weights.contexts.values[np.append(words[: len(negatives)], negatives), :dim],
        "words": vectors.values[:, :dim],
    }
    with np.errstate(all="ignore"):  # divergence is reported from the loss
        doubles = {table: sample.astype(np.float64) for table, sample in samples.items()}
        return {table: rows.T @ rows / max(len(rows), 1) for table, rows in doubles.items()}


def _deltas(replica: Replica, curvature: Array, dim: int) -> Iterator[tuple[int, Array]]:
    """Yield each shard's number, and the records of its touched rows."""
    for source in replica.sources:
        start, end = source.values(dim), replica.table.values[source.place]
        yield source.number, deltas_between(start, source.rows, end, curvature[source.place])
