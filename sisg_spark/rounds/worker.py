"""A worker's task in one round: read its rows, train on its slice, and write what changed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sisg_spark import archives
from sisg_spark.archives import Archive
from sisg_spark.learning import hogwild
from sisg_spark.learning.changes import changes_between, row_curvature
from sisg_spark.learning.descent import Weights, word_vectors
from sisg_spark.learning.hogwild import Block, Headway
from sisg_spark.learning.sampling import Distribution, Recipe, Sampler, draw_negatives
from sisg_spark.learning.selecting import narrow
from sisg_spark.learning.simd import Table
from sisg_spark.ragged import Array
from sisg_spark.rounds.headway import post_headway
from sisg_spark.rounds.meter import Meter
from sisg_spark.rounds.plan import CONTEXTS, INPUTS, divide
from sisg_spark.rounds.replica import Replica, all_word_rows
from sisg_spark.rounds.run import Job
from sisg_spark.storage import Location, unique

_BLOCK_TOKENS = 1 << 14  # what a thread takes at a time
_MOMENT_SAMPLE = 4000


class Turn(NamedTuple):
    """One attempt at one round."""

    number: int
    folder: str
    threads: int


class Changes(NamedTuple):
    """A worker's result."""

    file: str
    sizes: list[int]  # bytes for each shard, which follow one another in the file
    moments: str | None  # one worker samples these for all
    headway: Headway
    meter: Meter


def train_slice(job: Job, turn: Turn, worker: int) -> Changes:
    run, settings, meter = job.run, job.run.settings, Meter()
    span = _slice(job, turn.number, worker)
    with meter.transferring():
        occurrences = np.zeros(run.size.words + 1, np.int64)  # the last is for sentence ends
        for ids in run.training.read(job.corpus, span):
            np.add.at(occurrences, ids, 1)
        occurrences = occurrences[:-1]
        needed, rows = narrow(all_word_rows(job), occurrences > 0, run.size.rows[INPUTS])
        inputs = Replica.read(job, INPUTS, needed, meter)
        # Any word may be drawn as a negative.
        contexts = Replica.read(job, CONTEXTS, np.arange(run.size.words), meter)
    weights = Weights(inputs.table, contexts.table, rows)

    cbow = settings.algorithm == "cbow"
    recipe = Recipe(cbow, settings.window, settings.negatives, run.plan.negative_reuse)
    distribution = distribution_of(
        job.corpus / run.vocabulary.words.file, settings.frequent_threshold
    )
    seed = [settings.seed, turn.number, worker]
    samplers = [Sampler.start(recipe, distribution, [*seed, t]) for t in range(turn.threads)]
    folder = job.folder / turn.folder
    report = post_headway(folder, worker)
    with meter.computing():
        blocks = _blocks(job, turn.number, span)
        headway, tally = hogwild.train(weights, blocks, samplers, report)
    report(headway)

    moments = None
    # The last worker samples for all, since no slice is longer than its own.
    if settings.merge == "curvature" and 0 < worker == run.plan.workers - 1:
        sampled = _second_moments(weights, occurrences, samplers[0], settings.dim)
        moments = archives.save(folder, "moments", **sampled)
    with meter.transferring():
        input_curvature = row_curvature(tally.source_curvature, rows, len(inputs.table.values))
        touched = [(inputs, input_curvature), (contexts, tally.target_curvature)]
        file, sizes = _write_changes(job, folder, touched, meter)
    return Changes(file, sizes, moments, headway, meter)


@lru_cache(maxsize=1)
def distribution_of(words_file: Location, frequent_threshold: float) -> Distribution:
    return Distribution.of(Archive(words_file).array("counts"), frequent_threshold)


def _slice(job: Job, number: int, worker: int) -> range:
    _, start, stop = job.run.plan.rounds[number]
    size = job.run.training.size
    return divide(range(round(start * size), round(stop * size)), job.run.plan.workers)[worker]


def _blocks(job: Job, number: int, span: range) -> Iterator[Block]:
    """Stream the slice. Every worker's rate falls on the one schedule of the whole run."""
    settings = job.run.settings
    epoch, start, stop = job.run.plan.rounds[number]

    def rate(tokens_done: int) -> float:
        epochs_done = epoch + start + (stop - start) * tokens_done / len(span)
        return settings.lr * max(1 - epochs_done / settings.epochs, 0)

    done = 0
    for ids in job.run.training.read(job.corpus, span):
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
    vectors = Table.zeros(len(words), dim)
    word_vectors(weights, words.astype(np.int32), vectors)
    samples = {
        "contexts": weights.contexts.values[np.append(words[: len(negatives)], negatives), :dim],
        "words": vectors.values[:, :dim],
    }
    with np.errstate(all="ignore"):  # divergence is reported from the loss
        doubles = {table: sample.astype(np.float64) for table, sample in samples.items()}
        return {table: rows.T @ rows / max(len(rows), 1) for table, rows in doubles.items()}


def _write_changes(
    job: Job, folder: Location, replicas: list[tuple[Replica, Array]], meter: Meter
) -> tuple[str, list[int]]:
    """Write the touched rows shard by shard; return the file, and each shard's bytes in it."""
    name, sizes = f"changes-{unique()}", [0] * len(job.run.plan.shards)
    with (folder / name).create() as file:
        for replica, curvature in replicas:
            for source in replica.sources:
                start, end = source.values(job.run.size.dim), replica.table.values[source.place]
                records = changes_between(start, source.rows, end, curvature[source.place])
                file.write(records.view(np.uint8).data)
                sizes[source.shard] = records.nbytes
    meter.bytes_written += sum(sizes)
    return name, sizes
