"""The model as Python programs use it."""

import os
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from sisg_spark.classifiers.served import find_served
from sisg_spark.display.notebook import html_facts
from sisg_spark.installing import require
from sisg_spark.lookup.classifier import Classifier
from sisg_spark.lookup.ngram_importance import importances
from sisg_spark.lookup.python_values import (
    Text,
    Word,
    as_column,
    check_count,
    check_model_name,
    few_as_bytes,
)
from sisg_spark.lookup.queries import Queries, as_written, similarities, text_vectors, tokenize
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.spelling.correction import correct
from sisg_spark.storage.location import Location
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.vectors.arguments import as_text
from sisg_spark.vectors.neighbours import nearest
from sisg_spark.vectors.single import SingleVectors
from sisg_spark.vectors.vectors import Vectors, unit

Query: TypeAlias = Text | ArrayLike  # a text, or a vector

# Up to these sizes, taking the items one by one is faster than setting up a batch.
_FEW_WORDS = 500
_FEW_TEXTS = 64
_FEW_BYTES = 1 << 14


class Model:
    """Word vectors, memory-mapped and safe to share between threads. Get one from `load`."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored
        self._vectors = Vectors.of(stored)
        self._single = SingleVectors(self._vectors)

    def __repr__(self) -> str:
        return f"<sisg_spark.Model {self._stored.location}, version {self.version}>"

    def _repr_html_(self) -> str:
        """Return the table that a notebook shows for the model."""
        manifest = self._stored.manifest
        ngrams = manifest.subwords
        words = self._vectors.lexicon.words
        example = words[len(words) // 100].as_py()  # The very first words are dull, such as "the".
        neighbours = [word for word, _ in self.nearest(example, 5)]
        lengths = f"{ngrams.minn} to {ngrams.maxn} characters"
        if ngrams.script_ngrams:
            lengths += ", and fewer in Chinese, Japanese and Thai"
        facts = {
            "model": self._stored.location,
            "version": f"{self.version}, of {manifest.created[:10]}",
            "words": f"{len(words):,}, of {self.dim} dimensions",
            "n-grams": lengths if ngrams.maxn else "none",
            f"nearest to {example}": ", ".join(neighbours),
        }
        return html_facts(facts)

    def __contains__(self, word: object) -> bool:
        """Whether `word` is one token, and is in the vocabulary."""
        if few := few_as_bytes([word], most=1, most_bytes=_FEW_BYTES):
            return self._single.is_known(few[0])
        [position] = self._vectors.find(_word_column([word], "`in`"))
        return bool(position != UNKNOWN)

    def __reduce__(self) -> tuple[type, tuple[StoredModel]]:
        """Pickle the path and the manifest, and neither the vectors nor the store's keys."""
        location = self._stored.location.without_secrets()
        return Model, (self._stored._replace(location=location),)

    @property
    def dim(self) -> int:
        return self._stored.manifest.dim

    @property
    def version(self) -> str:
        """A hash of the model's content. Equal versions give equal answers."""
        return self._stored.manifest.version

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary, most frequent first."""
        return list(self._vectors.lexicon.words.to_pylist())

    @property
    def counts(self) -> Array:
        """How often each of `words` was seen. A model from a .vec has zeros."""
        return self._vectors.arrays.counts

    def vectors(self, words: Iterable[Word]) -> Array:
        """Return a float32 row for each word. An unseen word is built from its n-grams."""
        if few := few_as_bytes(words, most=_FEW_WORDS, most_bytes=_FEW_BYTES):
            return self._single.of_words(few)
        return self._vectors.of_words(_word_column(words, "vectors"))

    def tokens(self, text: Text) -> list[str]:
        """Return the tokens that the model sees in a text."""
        if few := few_as_bytes([text], most=1, most_bytes=_FEW_BYTES):
            return [token.decode() for token in self._single.tokens(few[0])]
        tokens = tokenize(self._vectors, as_column([text], "tokens"), "tokens")
        return list(tokens.words.take(tokens.ids.values).to_pylist())

    def text_vectors(self, texts: Iterable[Text], pooling: str = "mean") -> Array:
        """Return a float32 row for each text: the "mean" of its tokens' unit vectors.

        With "weighted", rare words count more, and what all texts have in common is removed.
        """
        if few := few_as_bytes(texts, most=_FEW_TEXTS, most_bytes=_FEW_BYTES):
            return self._single.of_texts(few, pooling)
        pool = partial(self._vectors.pooled, pooling=pooling)
        return text_vectors(self._vectors, as_column(texts, "text_vectors"), "text_vectors", pool)

    def correct(self, texts: Iterable[Text]) -> list[str]:
        """Return each text as it was written, with only its misspellings replaced."""
        require("Correcting spelling", "numba")
        written = as_written(as_column(texts, "correct"), "correct")
        return list(correct(self._vectors, written).to_pylist())

    def nearest(self, word: Query, k: int = 10, *, min_count: int = 0) -> list[tuple[str, float]]:
        """Return (word, cosine) for the `k` nearest other words seen `min_count` times or more."""
        query = self._query(word, "nearest")
        return self._nearest_to(query.vectors[0], query.positions, k, min_count)

    def similarity(self, a: Query, b: Query) -> float | None:
        """Return the cosine of two words, texts or vectors, or None where one has a zero vector."""
        left = as_column([a], "similarity")
        right = as_column([b], "similarity")
        cosine: float | None = similarities(self._vectors, left, right, "similarity")[0].as_py()
        return cosine

    def analogy(
        self, a: Query, b: Query, c: Query, k: int = 10, *, min_count: int = 0
    ) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what? Return the other words nearest to b - a + c."""
        terms = [self._query(term, "analogy") for term in (a, b, c)]
        directions = unit(np.concatenate([term.vectors for term in terms]))
        excluded = np.concatenate([term.positions for term in terms])
        target = directions[1] - directions[0] + directions[2]
        all_have_vectors = directions.any(axis=1).all()
        if not all_have_vectors:
            target[:] = 0  # A zero vector has no neighbours, so the answer is empty.
        return self._nearest_to(target, excluded, k, min_count)

    def explain(self, word: Word) -> list[tuple[str, float]]:
        """Rank a word's n-grams by how far its vector moves without each: 1 - cosine."""
        return importances(self._vectors, _word_column([word], "explain"))

    def _query(self, query: Query, function: str) -> Queries:
        return Queries.of(self._vectors, as_column([query], function), function)

    def _nearest_to(
        self, vector: Array, excluded: Array, k: int, min_count: int
    ) -> list[tuple[str, float]]:
        candidates = self._vectors.frequent(check_count(min_count, "min_count"))
        k = check_count(k, "k")
        found = nearest(self._vectors, vector[None], k, excluded[None], candidates)
        words = self._vectors.lexicon.words.take(found.words.values).to_pylist()
        return list(zip(words, found.cosines.tolist(), strict=True))


def load(path: "str | os.PathLike[str]", *, version: str | None = None) -> Any:
    """Open word vectors as a `Model`, or a `Classifier`. This needs no Spark and no Java.

    `path` is a model's folder, or a classifier's file from fastText. It may also be a root, which
    is a registry folder of published versions. Its current version is opened, unless `version`
    names another.
    """
    check_model_name(path, version)
    found = find_served(Location.of(path), version)
    return Model(found) if isinstance(found, StoredModel) else Classifier(found)


def _word_column(words: Iterable[object], function: str) -> pa.Array:
    return as_text(as_column(words, function), function, "strings or numbers")
