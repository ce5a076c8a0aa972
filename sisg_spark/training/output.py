"""The tasks that turn the last round's shards into the model's Parquet tables."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from sisg_spark.archives import Archive
from sisg_spark.corpus.encoded import Part, Stream
from sisg_spark.learning.selecting import add_rows
from sisg_spark.model.format import StoredFile, write_part
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds.meter import Meter
from sisg_spark.rounds.plan import CONTEXTS, INPUTS, Shard
from sisg_spark.rounds.replica import Replica, all_word_rows, sources_of
from sisg_spark.rounds.run import Job
from sisg_spark.storage import Location
from sisg_spark.text.lexicon import SENTENCE_END

_CENTRE_WORDS = 5000
_FEWEST_TO_CENTRE = 100  # the mean of a few words is their meaning, not a shared offset


def common_offset(job: Job) -> list[float]:
    """Return the mean vector of the most frequent words, or zeros where it is to stay."""
    size, settings = job.run.size, job.run.settings
    # Plain CBOW leaves rare words near zero, so subtracting an offset would make them all alike.
    is_plain_cbow = settings.algorithm == "cbow" and not settings.maxn
    is_wanted = not is_plain_cbow if settings.centre is None else settings.centre
    if not is_wanted or size.words < _FEWEST_TO_CENTRE:
        return [0.0] * size.dim
    vectors = _word_vectors(job, np.arange(min(size.words, _CENTRE_WORDS)))
    return list(vectors.mean(axis=0, dtype=np.float64).astype(np.float32).tolist())


def writing_tasks(job: Job) -> list[Callable[[Job, Location, Array], list[StoredFile]]]:
    """Return tasks that together write every table, in the order of its rows."""
    writers = {CONTEXTS: _write_words, INPUTS: _write_subwords}
    shards = [s for s in job.run.plan.shards if s.table == CONTEXTS or s.stop > job.run.size.words]
    if not job.run.size.buckets:  # an empty table, which still has its columns
        shards.append(Shard(INPUTS, job.run.size.words, job.run.size.words))
    tasks = [partial(writers[shard.table], number, shard) for number, shard in enumerate(shards)]
    tasks += [partial(_write_ngrams, n) for n in range(len(job.run.vocabulary.ngram_parts))]
    return [*tasks, *(partial(_write_held_out, part) for part in job.run.held_out.parts)]


def _write_words(
    number: int, shard: Shard, job: Job, stage: Location, offset: Array
) -> list[StoredFile]:
    ids = np.arange(shard.start, shard.stop)
    file = Archive(job.corpus / job.run.vocabulary.words.file)
    words = file.strings("words").take(ids)
    finished = {"word": words, "count": file.array("counts")[ids]}
    finished["vector"] = _word_vectors(job, ids) - offset
    rows = {"input": _rows(job, INPUTS, ids) - offset, "context": _rows(job, CONTEXTS, ids)}
    return [
        write_part(stage, "words", number, finished),
        write_part(stage, "training", number, {"word": words, **rows}),
    ]


def _write_subwords(
    number: int, shard: Shard, job: Job, stage: Location, offset: Array
) -> list[StoredFile]:
    rows = np.arange(max(shard.start, job.run.size.words), shard.stop)
    buckets = job.run.vocabulary.buckets(job.corpus)[rows - job.run.size.words]
    columns = {"bucket": buckets, "vector": _rows(job, INPUTS, rows) - offset}
    return [write_part(stage, "subwords", number, columns)]


def _write_ngrams(number: int, job: Job, stage: Location, _: Array) -> list[StoredFile]:
    file = Archive(job.corpus / job.run.vocabulary.ngram_parts[number].file)
    columns = {name: file.array(name) for name in ("count", "words", "bucket")}
    return [write_part(stage, "ngrams", number, {"ngram": file.strings("ngram"), **columns})]


def _write_held_out(part: Part, job: Job, stage: Location, _: Array) -> list[StoredFile]:
    ids = np.concatenate(list(Stream([part]).read(job.corpus, range(part.size))))
    is_word = ids != SENTENCE_END
    sentences = Ragged(np.append(0, np.flatnonzero(~is_word) + 1), ids).filter(is_word)
    words = Archive(job.corpus / job.run.vocabulary.words.file).strings("words")
    tokens = pa.LargeListArray.from_arrays(sentences.starts, words.take(sentences.values))
    lots = Archive(job.corpus / str(part.lots)).array("lots")
    return [write_part(stage, "held_out", 0, {"lot": lots, "tokens": tokens})]


def _rows(job: Job, table: str, rows: Array) -> Array:
    return Replica.read(job, table, rows, Meter()).table.values[:, : job.run.size.dim]


def _word_vectors(job: Job, words: Array) -> Array:
    """Sum a shard at a time: these words' n-grams may be most of the model."""
    dim, rows = job.run.size.dim, all_word_rows(job).take(words)
    sums = np.zeros((len(words), dim), np.float32)
    for source in sources_of(job, INPUTS, np.unique(rows.values)):
        add_rows(source.values(dim), job.run.plan.shards[source.shard].start, rows, sums)
    sums /= rows.lengths[:, None].astype(np.float32)
    return sums
