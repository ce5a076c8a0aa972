"""The loss on sentences that training never sees, on the same pairs and negatives every round."""

from functools import lru_cache

import numpy as np

from sisg_spark.corpus.vocabulary import word_rows
from sisg_spark.kernels.loss import draw_held_out, mean_loss
from sisg_spark.kernels.rows import narrow
from sisg_spark.kernels.sampling import Examples, SamplingOptions
from sisg_spark.kernels.sgd import Weights
from sisg_spark.kernels.simd import Matrix
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds import shard_file
from sisg_spark.rounds.checkpoint import Derived, Run, Snapshot
from sisg_spark.rounds.plan import CONTEXTS, INPUTS, Shard
from sisg_spark.rounds.worker import distribution_of
from sisg_spark.storage.arrays import ArrayFile, save_arrays
from sisg_spark.storage.location import Location


def derive(corpus: Location, run: Run) -> Derived:
    """Write each word's rows, and the held-out examples."""
    rows = word_rows(corpus, run.vocabulary, run.subwords)
    return Derived(save_arrays(corpus, "rows", rows=rows), _write_examples(corpus, run, rows))


def excerpt_rows(snapshot: Snapshot, shard: Shard) -> Array:
    """Return the rows within a shard that the held-out examples use."""
    if not snapshot.derived.held_out_examples:
        return np.zeros(0, np.int64)
    rows = _needed(snapshot.corpus / snapshot.derived.held_out_examples, shard.table)
    within: Array = rows[slice(*np.searchsorted(rows, [shard.start, shard.stop]))] - shard.start
    return within


def held_out_loss(snapshot: Snapshot) -> float:
    file = ArrayFile(snapshot.corpus / str(snapshot.derived.held_out_examples))
    excerpts: dict[str, list[Array]] = {INPUTS: [], CONTEXTS: []}
    for number, shard in enumerate(snapshot.run.plan.shards):
        if rows := len(excerpt_rows(snapshot, shard)):
            place = snapshot.shard_file(number), shard, snapshot.run.size.dim
            excerpts[shard.table].append(shard_file.read_excerpt(*place, rows))
    inputs, contexts = (Matrix.of(np.concatenate(parts)) for parts in excerpts.values())
    examples = Examples(*map(file.array, Examples._fields))
    return mean_loss(Weights(inputs, contexts, file.ragged("rows")), examples)


def _write_examples(corpus: Location, run: Run, rows: Ragged) -> str | None:
    if not run.held_out.size:
        return None
    settings = run.settings
    options = SamplingOptions(settings.algorithm == "cbow", settings.window, settings.negatives)
    distribution = distribution_of(corpus / run.vocabulary.words.file, settings.frequent_threshold)
    tokens = np.concatenate(list(run.held_out.read(corpus, range(run.held_out.size))))
    examples, context_rows = draw_held_out(tokens, options, distribution)
    if not len(context_rows):
        return None
    is_source = np.bincount(examples.sources, minlength=run.size.words) > 0
    input_rows, narrowed_rows = narrow(rows, is_source, run.size.rows[INPUTS])
    needed = {INPUTS: input_rows, CONTEXTS: context_rows}
    return save_arrays(corpus, "held-out", rows=narrowed_rows, **needed, **examples._asdict())


@lru_cache(maxsize=2)
def _needed(file: Location, table: str) -> Array:
    return ArrayFile(file).array(table)
