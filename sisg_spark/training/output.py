"""The tasks that turn the last round's shards into the model's Parquet tables."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from sisg_spark.corpus.encoded import Part, Stream
from sisg_spark.model.format import StoredFile, empty_subwords, write_part
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds.checkpoint import Snapshot
from sisg_spark.rounds.index_file import read_index
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.segments import Folder
from sisg_spark.rounds.weight_files import WeightReader
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location
from sisg_spark.text.lexicon import SENTENCE_END
from sisg_spark.training.post_processing import SAMPLE_WORDS, Transform


def fit_transform(snapshot: Snapshot) -> Transform:
    shards = [n for n, words in enumerate(snapshot.run.word_shards) if words.start < SAMPLE_WORDS]
    vectors = np.concatenate([_word_vectors(snapshot, shard) for shard in shards])
    return Transform.fit(snapshot.run, vectors[:SAMPLE_WORDS])


def writing_tasks(
    snapshot: Snapshot,
) -> list[Callable[[Snapshot, Location, Transform], list[StoredFile]]]:
    """Return tasks that together write every table, in the order of its rows."""
    run, words = snapshot.run, len(snapshot.run.word_shards)
    tasks = [partial(_write_words, shard) for shard in range(words)]
    # With no buckets there is still one file, which has the table's columns.
    tasks += [
        partial(_write_subwords, n) for n in range(words, max(len(run.input_shards), words + 1))
    ]
    tasks += [partial(_write_ngrams, n) for n in range(len(run.vocabulary.ngram_parts))]
    return [*tasks, *(partial(_write_held_out, part) for part in run.held_out.parts)]


def _write_words(
    shard: int, snapshot: Snapshot, staging: Location, transform: Transform
) -> list[StoredFile]:
    ids, reader = snapshot.run.word_shards[shard], WeightReader(snapshot, Metrics())
    file = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.words.file)
    words = file.strings("words").take(np.array(ids))
    finished = {"word": words, "count": file.array("counts")[ids.start : ids.stop]}
    finished["vector"] = transform.inputs(_word_vectors(snapshot, shard))
    rows = {"word": words, "input": transform.inputs(_whole_rows(snapshot, reader.inputs, shard))}
    rows["context"] = transform.contexts(reader.contexts(shard))
    return [
        write_part(staging, "words", shard, finished),
        write_part(staging, "training", shard, rows),
    ]


def _write_subwords(
    shard: int, snapshot: Snapshot, staging: Location, transform: Transform
) -> list[StoredFile]:
    run, columns = snapshot.run, empty_subwords(snapshot.run.size.dim)
    if run.size.buckets:
        rows = _whole_rows(snapshot, WeightReader(snapshot, Metrics()).inputs, shard)
        first = run.input_shards[shard].start - run.size.words
        buckets = run.vocabulary.buckets(snapshot.corpus)[first : first + len(rows)]
        columns = {"bucket": buckets, "vector": transform.inputs(rows)}
    return [write_part(staging, "subwords", shard, columns)]


def _write_ngrams(
    number: int, snapshot: Snapshot, staging: Location, _: Transform
) -> list[StoredFile]:
    file = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.ngram_parts[number].file)
    columns = {name: file.array(name) for name in ("count", "words", "bucket")}
    return [write_part(staging, "ngrams", number, {"ngram": file.strings("ngram"), **columns})]


def _write_held_out(
    part: Part, snapshot: Snapshot, staging: Location, _: Transform
) -> list[StoredFile]:
    ids = np.concatenate(list(Stream([part]).read(snapshot.corpus, range(part.size))))
    is_word = ids != SENTENCE_END
    sentences = Ragged(np.append(0, np.flatnonzero(~is_word) + 1), ids).filter(is_word)
    words = ArrayFile(snapshot.corpus / snapshot.run.vocabulary.words.file).strings("words")
    tokens = pa.LargeListArray.from_arrays(sentences.starts, words.take(sentences.values))
    hashes = ArrayFile(snapshot.corpus / str(part.hashes)).array("lots")
    return [write_part(staging, "held_out", 0, {"lot": hashes, "tokens": tokens})]


def _word_vectors(snapshot: Snapshot, shard: int) -> Array:
    sums = _whole_rows(snapshot, WeightReader(snapshot, Metrics()).exact_sums, shard)
    [ngrams] = read_index(Folder(snapshot.corpus, Metrics()), [snapshot.derived.index[shard]])
    sums /= (1 + ngrams.lengths[:, None]).astype(np.float32)
    return sums


def _whole_rows(snapshot: Snapshot, read: Callable[[int, int], Array], shard: int) -> Array:
    blocks = range(len(snapshot.run.size.blocks))
    return np.hstack(list(Folder(snapshot.folder, Metrics()).fetch(partial(read, shard), blocks)))
