"""The model as Python programs use it."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from sisg_spark.display.notebook import html_facts
from sisg_spark.errors import UsageError
from sisg_spark.lookup.correction import correct
from sisg_spark.lookup.neighbours import nearest
from sisg_spark.lookup.ngram_importance import importances
from sisg_spark.lookup.vectors import Vectors, unit
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location


class Model:
    """Word vectors, memory-mapped and safe to share between threads. Get one from `load`."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored, self._vectors = stored, Vectors.of(stored)

    def __repr__(self) -> str:
        return f"<sisg_spark.Model {self._stored.location}, version {self.version}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        manifest, words = self._stored.manifest, self._vectors.lexicon.words
        ngrams, example = manifest.subwords, words[len(words) // 100].as_py()
        facts = {
            "model": self._stored.location,
            "version": f"{self.version}, of {manifest.created[:10]}",
            "words": f"{len(words):,}, of {self.dim} dimensions",
            "n-grams": f"{ngrams.minn} to {ngrams.maxn} characters" if ngrams.maxn else "none",
            f"nearest to {example}": ", ".join(word for word, _ in self.nearest(example, 5)),
        }
        return html_facts(facts)

    def __contains__(self, word: object) -> bool:
        """Whether `word` is one token, and in the vocabulary."""
        return isinstance(word, str) and bool(self._vectors.find(_column([word]))[0] >= 0)

    def __reduce__(self) -> tuple[type, tuple[StoredModel]]:
        """Pickle the path, not the vectors."""
        return Model, (self._stored,)

    @property
    def dim(self) -> int:
        return self._stored.manifest.dim

    @property
    def version(self) -> str:
        """A hash of the vectors: equal versions give equal answers."""
        return self._stored.manifest.version

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, most frequent first."""
        return list(self._vectors.lexicon.words.to_pylist())

    def vectors(self, words: Iterable[str]) -> Array:
        """Return a float32 row for each word. An unseen word is built from its n-grams."""
        return self._vectors.of_words(_column(words))

    @property
    def counts(self) -> Array:
        """How often each of `words` was seen. A model from a .vec has zeros."""
        return self._vectors.arrays.counts

    def tokens(self, text: str) -> list[str]:
        """Return what the model sees of a text."""
        words, ids = self._vectors.tokens(_column([text]))
        return list(words.take(ids.values).to_pylist())

    def text_vectors(self, texts: Iterable[str], pooling: str = "mean") -> Array:
        """Return a float32 row for each text: the "mean" of its tokens' unit vectors.

        With "weighted", rare words count more, and what all texts have in common is removed.
        """
        return self._vectors.pooled(self._vectors.tokens(_column(texts)), pooling)

    def correct(self, texts: Iterable[str]) -> list[str]:
        """Return each text's tokens, with unknown ones replaced by the likeliest known word."""
        return list(correct(self._vectors, self._vectors.tokens(_column(texts))).to_pylist())

    def nearest(
        self, word: str | ArrayLike, k: int = 10, *, min_count: int = 0
    ) -> list[tuple[str, float]]:
        """Return (word, cosine) for the `k` nearest other words seen `min_count` times or more."""
        if not isinstance(word, str | bytes | None):
            return self._nearest_to(self._vector(word)[None], np.zeros(0, int), k, min_count)
        column = _column([word])  # type: ignore[list-item]
        itself = self._vectors.find(column)
        return self._nearest_to(self._vectors.of_words(column), itself, k, min_count)

    def similarity(self, a: str | ArrayLike, b: str | ArrayLike) -> float | None:
        """Return the cosine of two words, texts or vectors, or None where one has a zero vector."""
        first, second = unit(np.stack([self._vector(a), self._vector(b)]))
        return float(np.clip(first @ second, -1, 1)) if first.any() and second.any() else None

    def analogy(
        self, a: str, b: str, c: str, k: int = 10, *, min_count: int = 0
    ) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what? Return the other words nearest to b - a + c."""
        column = _column([a, b, c])
        vectors = unit(self._vectors.of_words(column))
        if not vectors.any(axis=1).all():
            return []
        given = self._vectors.find(column)
        return self._nearest_to((vectors[1] - vectors[0] + vectors[2])[None], given, k, min_count)

    def explain(self, word: str) -> list[tuple[str, float]]:
        """Rank a word's n-grams by how far its vector moves without each: 1 - cosine."""
        return importances(self._vectors, _column([word]))

    def _vector(self, given: Any) -> Array:
        if isinstance(given, str | bytes | None):
            given = self.text_vectors([given])[0]  # type: ignore[list-item]
        vector = np.asarray(given)
        if vector.shape != (self.dim,) or vector.dtype.kind not in "fiu":
            raise UsageError(
                f"Give a string, or a vector of {self.dim} numbers, not {given!r:.60}."
            )
        return vector.astype(np.float32) if np.isfinite(vector).all() else np.zeros(self.dim, "f4")

    def _nearest_to(
        self, query: Array, excluded: Array, k: int, min_count: int
    ) -> list[tuple[str, float]]:
        if k < 0:
            raise UsageError(f"k must be 0 or more, not {k}.")
        found = nearest(self._vectors, query, k, excluded[None], self._vectors.frequent(min_count))
        words = self._vectors.lexicon.words.take(found.words.values).to_pylist()
        return list(zip(words, found.cosines.tolist(), strict=True))


def load(path: "str | os.PathLike[str]", *, version: str | None = None) -> Model:
    """Open a model, or a root's current version or its `version`. This needs no Spark or Java."""
    return Model(StoredModel.served(Location.of(path), version))


def _column(texts: Iterable[str]) -> pa.Array:
    if isinstance(texts, str):
        raise TypeError(f"Pass a list of strings, such as [{texts[:40]!r}].")
    # As bytes, since a Python string may hold lone surrogates, which Arrow's strings refuse.
    encoded = [t.encode(errors="surrogatepass") if isinstance(t, str) else t for t in texts]
    return pa.array(encoded, pa.large_binary(), from_pandas=True)
