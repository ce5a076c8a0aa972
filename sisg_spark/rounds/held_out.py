"""The loss on sentences that training never sees, on the same pairs and negatives every round."""

from functools import lru_cache

import numpy as np

from sisg_spark import archives
from sisg_spark.archives import Archive
from sisg_spark.corpus.counting import word_rows
from sisg_spark.learning.descent import Tally, Weights, learn
from sisg_spark.learning.sampling import (
    Examples,
    Recipe,
    Sampler,
    draw_examples,
    subsample,
)
from sisg_spark.learning.selecting import narrow
from sisg_spark.learning.simd import Table
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds.plan import CONTEXTS, INPUTS, Shard
from sisg_spark.rounds.run import Derived, Job, Run
from sisg_spark.rounds.worker import distribution_of
from sisg_spark.storage import Location

_MOST_TARGETS = 2_000_000
_DISTINCT_NEGATIVES = 16_384  # draws that all pairs share, so that few rows are needed
_SEED = 0  # not the run's: runs with different seeds are measured on the same examples


def derive(corpus: Location, run: Run) -> Derived:
    """Write each word's rows, and the held-out examples."""
    rows = word_rows(corpus, run.vocabulary, run.subwords)
    return Derived(archives.save(corpus, "rows", rows=rows), _write_examples(corpus, run, rows))


def excerpt_rows(job: Job, shard: Shard) -> Array:
    """Return the rows within a shard that the held-out examples use."""
    if not job.derived.held_out_examples:
        return np.zeros(0, np.int64)
    rows = _needed(job.corpus / job.derived.held_out_examples, shard.table)
    within: Array = rows[slice(*np.searchsorted(rows, [shard.start, shard.stop]))] - shard.start
    return within


def held_out_loss(job: Job) -> float:
    """Return the mean loss of a pair with its negatives."""
    file, dim = Archive(job.corpus / str(job.derived.held_out_examples)), job.run.size.dim
    excerpts: dict[str, list[bytes]] = {INPUTS: [], CONTEXTS: []}
    for number, shard in enumerate(job.run.plan.shards):
        if rows := len(excerpt_rows(job, shard)):
            start = 4 * dim * (shard.stop - shard.start)
            excerpts[shard.table].append(job.shard_file(number).read(start, 4 * dim * rows))
    inputs, contexts = (
        Table.of(np.frombuffer(b"".join(parts), "<f4").reshape(-1, dim))
        for parts in excerpts.values()
    )
    tally = Tally.zeros(job.run.size.words, job.run.settings.negatives)
    examples = Examples(*map(file.array, Examples._fields))
    learn(Weights(inputs, contexts, file.ragged("rows")), examples, 0.0, tally)
    return float(tally.totals[0] / tally.totals[1])


def _write_examples(corpus: Location, run: Run, rows: Ragged) -> str | None:
    if not run.held_out.size:
        return None
    settings = run.settings
    recipe = Recipe(settings.algorithm == "cbow", settings.window, settings.negatives)
    distribution = distribution_of(corpus / run.vocabulary.words.file, settings.frequent_threshold)
    sampler = Sampler.start(recipe, distribution, [_SEED])
    tokens = np.concatenate(list(run.held_out.read(corpus, range(run.held_out.size))))
    buffer = Examples.buffer(recipe, _MOST_TARGETS // (1 + settings.negatives))
    draw_examples(tokens[: subsample(tokens, sampler)], 0, sampler, buffer)
    if not (size := buffer.size[0]):
        return None
    sources, targets = (
        buffer.sources[: buffer.starts[size, 0]],
        buffer.targets[: buffer.starts[size, 1]],
    )
    shared = targets[:, 1:].reshape(-1)[:_DISTINCT_NEGATIVES].copy()
    targets[:, 1:] = np.random.default_rng(_SEED).choice(shared, targets[:, 1:].shape)

    context_rows, narrowed_targets = np.unique(targets, return_inverse=True)
    is_source = np.bincount(sources, minlength=run.size.words) > 0
    input_rows, narrowed_rows = narrow(rows, is_source, run.size.rows[INPUTS])
    targets = narrowed_targets.reshape(targets.shape).astype(np.int32)
    examples = Examples(sources, targets, buffer.starts[: size + 1], buffer.size)
    needed = {INPUTS: input_rows, CONTEXTS: context_rows}
    return archives.save(corpus, "held-out", rows=narrowed_rows, **needed, **examples._asdict())


@lru_cache(maxsize=2)
def _needed(file: Location, table: str) -> Array:
    return Archive(file).array(table)
