"""What each SQL function does to a batch of rows. NULL gives NULL."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.lookup.mapped import map_if_cached, map_model
from sisg_spark.lookup.neighbours import nearest
from sisg_spark.lookup.vectors import Vectors, distinct_texts, unit
from sisg_spark.model.format import read_manifest, vector_column
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, Ragged, runs
from sisg_spark.storage.location import Location
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.tokenizers import Tokens

MAX_NEIGHBOURS = 10_000


@dataclass(frozen=True)
class SqlFunctions:
    """All that a function carries to the executors."""

    location: Location
    version: str

    @staticmethod
    def of(model: StoredModel) -> "SqlFunctions":
        return SqlFunctions(model.location, model.manifest.version)

    def vector(self, words: pa.Array) -> pa.Array:
        return vector_column(_open(self).of_words(_text(words)), _nulls(words))

    def text_vector(self, texts: pa.Array) -> pa.Array:
        return vector_column(self._text_vectors(texts), _nulls(texts))

    def mean_vector(self, texts: pa.Array) -> pa.Array:
        """MLlib's transform: the plain mean of the tokens' vectors, and zeros for no tokens."""
        return vector_column(_open(self).mean(self._tokens(texts)))

    def word(self, positions: pa.Array) -> pa.Array:
        return _open(self).lexicon.words.take(positions).cast(pa.string())

    def similarity(self, left: pa.Array, right: pa.Array) -> pa.Array:
        a, b = unit(self._text_vectors(left)), unit(self._text_vectors(right))
        cosines = np.einsum("ij,ij->i", a, b).clip(-1, 1)
        return pa.array(cosines, pa.float32(), mask=~(a.any(axis=1) & b.any(axis=1)))

    def nearest(self, words: pa.Array, k: pa.Array | None = None) -> pa.Array:
        k = pa.repeat(10, len(words)) if k is None else k
        if not (pa.types.is_integer(k.type) or pa.types.is_null(k.type)):
            raise UsageError(f"k must be a whole number, not {k.type}.")
        wanted = k.cast(pa.int64()).fill_null(0).to_numpy().clip(0)
        vectors = _open(self)
        most = min(int(wanted.max(initial=0)), len(vectors.lexicon.words))
        if most > MAX_NEIGHBOURS:
            raise UsageError(f"k must be at most {MAX_NEIGHBOURS:,}, not {wanted.max():,}.")
        distinct = distinct_texts(_text(words))
        itself = vectors.find(distinct.dictionary)
        found = nearest(vectors, vectors.of_words(distinct.dictionary), most, itself[:, None])
        rows = distinct.indices.to_numpy()
        lengths = np.minimum(found.words.lengths[rows], wanted)
        picks = runs(found.words.starts[rows], lengths)
        names = vectors.lexicon.words.take(found.words.values[picks]).cast(pa.string())
        pairs = pa.StructArray.from_arrays([names, found.cosines[picks]], ["word", "similarity"])
        return _lists(Ragged.from_lengths(lengths, picks).starts, pairs, _nulls(words) | _nulls(k))

    def known(self, words: pa.Array) -> pa.Array:
        return pa.array(_open(self).find(_text(words)) != UNKNOWN, mask=_nulls(words))

    def tokens(self, texts: pa.Array) -> pa.Array:
        words, (starts, ids) = self._tokens(texts)
        return _lists(starts, words.cast(pa.string()).take(ids), _nulls(texts))

    def _text_vectors(self, texts: pa.Array) -> Array:
        return _open(self).of_texts(self._tokens(texts))

    def _tokens(self, texts: pa.Array) -> Tokens:
        vectors = _open(self)
        if not (pa.types.is_list(texts.type) or pa.types.is_large_list(texts.type)):
            return vectors.tokenizer.split_all(_text(texts))
        words, (starts, ids) = vectors.tokens_of_words(_text(texts.flatten()))
        lengths = pc.list_value_length(texts).fill_null(0).to_numpy()
        return Tokens(words, Ragged(starts[np.append(0, np.cumsum(lengths))], ids))


@lru_cache(maxsize=16)
def _open(model: SqlFunctions) -> Vectors:
    if unpacked := map_if_cached(model.version):
        return Vectors(unpacked)
    manifest = read_manifest(model.location)
    if manifest.version != model.version:
        raise UsageError(
            f"The model at {model.location} was replaced after it was registered, and this "
            f"machine has no copy of version {model.version}. Register it again."
        )
    return Vectors(map_model(model.location, manifest))


def _text(column: pa.Array) -> pa.Array:
    """Read numbers and dates as their text, as Spark's own string functions do."""
    if pa.types.is_nested(column.type):
        raise UsageError(f"Expected a string, not {column.type}. sisg_text_vector takes an array.")
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return column if is_bytes else column.cast(pa.large_string())


def _nulls(column: pa.Array) -> Array:
    nulls: Array = column.is_null().to_numpy(zero_copy_only=False)
    return nulls


def _lists(starts: Array, values: pa.Array, missing: Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), values, mask=pa.array(missing))
