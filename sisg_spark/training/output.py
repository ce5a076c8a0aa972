"""The tasks that turn the last round's shards into the model's Parquet tables."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from sisg_spark.corpus.encoded import Part, Stream
from sisg_spark.kernels.rows import add_rows
from sisg_spark.model.format import StoredFile, write_part
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds.checkpoint import Run, Snapshot
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.plan import CONTEXTS, INPUTS, Shard
from sisg_spark.rounds.replica import Replica, all_word_rows, sources_of
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location
from sisg_spark.text.lexicon import SENTENCE_END

_CENTRE_WORDS = 5000
_MIN_WORDS_TO_CENTRE = 100  # the mean of a few words is their meaning, not a shared offset


def common_offset(snapshot: Snapshot) -> list[float]:
    """Return the mean vector of the most frequent words, or zeros if centring is off."""
    size, settings = snapshot.run.size, snapshot.run.settings
    # Plain CBOW leaves rare words near zero, so subtracting an offset would make them all alike.
    is_plain_cbow = settings.algorithm == "cbow" and not settings.maxn
    is_wanted = not is_plain_cbow if settings.centre is None else settings.centre
    if not is_wanted or size.words < _MIN_WORDS_TO_CENTRE:
        return [0.0] * size.dim
    vectors = _word_vectors(snapshot, np.arange(min(size.words, _CENTRE_WORDS)))
    return list(vectors.mean(axis=0, dtype=np.float64).astype(np.float32).tolist())


def writing_tasks(run: Run) -> list[Callable[[Snapshot, Location, Array], list[StoredFile]]]:
    """Return tasks that together write every table, in the order of its rows."""
    writers = {CONTEXTS: _write_words, INPUTS: _write_subwords}
    shards = [s for s in run.plan.shards if s.table == CONTEXTS or s.stop > run.size.words]
    if not run.size.buckets:  # an empty table, which still has its columns
        shards.append(Shard(INPUTS, run.size.words, run.size.words))
    tasks = [partial(writers[shard.table], number, shard) for number, shard in enumerate(shards)]
    tasks += [partial(_write_ngrams, n) for n in range(len(run.vocabulary.ngram_parts))]
    return [*tasks, *(partial(_write_held_out, part) for part in run.held_out.parts)]


def _write_words(
    number: int, shard: Shard, snapshot: Snapshot, staging: Location, offset: Array
) -> list[StoredFile]:
    ids = np.arange(shard.start, shard.stop)
    file = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.words.file)
    words = file.strings("words").take(ids)
    finished = {"word": words, "count": file.array("counts")[ids]}
    finished["vector"] = _word_vectors(snapshot, ids) - offset
    inputs, contexts = _rows(snapshot, INPUTS, ids) - offset, _rows(snapshot, CONTEXTS, ids)
    return [
        write_part(staging, "words", number, finished),
        write_part(
            staging, "training", number, {"word": words, "input": inputs, "context": contexts}
        ),
    ]


def _write_subwords(
    number: int, shard: Shard, snapshot: Snapshot, staging: Location, offset: Array
) -> list[StoredFile]:
    rows = np.arange(max(shard.start, snapshot.run.size.words), shard.stop)
    buckets = snapshot.run.vocabulary.buckets(snapshot.corpus)[rows - snapshot.run.size.words]
    columns = {"bucket": buckets, "vector": _rows(snapshot, INPUTS, rows) - offset}
    return [write_part(staging, "subwords", number, columns)]


def _write_ngrams(number: int, snapshot: Snapshot, staging: Location, _: Array) -> list[StoredFile]:
    file = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.ngram_parts[number].file)
    columns = {name: file.array(name) for name in ("count", "words", "bucket")}
    return [write_part(staging, "ngrams", number, {"ngram": file.strings("ngram"), **columns})]


def _write_held_out(
    part: Part, snapshot: Snapshot, staging: Location, _: Array
) -> list[StoredFile]:
    ids = np.concatenate(list(Stream([part]).read(snapshot.corpus, range(part.size))))
    is_word = ids != SENTENCE_END
    sentences = Ragged(np.append(0, np.flatnonzero(~is_word) + 1), ids).filter(is_word)
    words = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.words.file).strings("words")
    tokens = pa.LargeListArray.from_arrays(sentences.starts, words.take(sentences.values))
    hashes = ArrayFile(snapshot.corpus / str(part.hashes)).array("lots")
    return [write_part(staging, "held_out", 0, {"lot": hashes, "tokens": tokens})]


def _rows(snapshot: Snapshot, table: str, rows: Array) -> Array:
    return Replica.read(snapshot, table, rows, Metrics()).table.values[:, : snapshot.run.size.dim]


def _word_vectors(snapshot: Snapshot, words: Array) -> Array:
    """Sum a shard at a time: these words' n-grams may be most of the model."""
    dim, rows = snapshot.run.size.dim, all_word_rows(snapshot).take(words)
    sums = np.zeros((len(words), dim), np.float32)
    for source in sources_of(snapshot, INPUTS, np.unique(rows.values)):
        add_rows(source.values(dim), source.shard.start, rows, sums)
    sums /= rows.lengths[:, None].astype(np.float32)
    return sums
