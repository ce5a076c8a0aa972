"""Which rows a compressed classifier keeps: the longest, and those of the most frequent words.

A bucket that loses its row counts as zeros, as one that training never met does.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.model.format import VECTOR_TABLES, ClassifierRules
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array

_KEPT_WEIGHT = 0.9  # of the rows' summed squared lengths
_FEWEST_ROWS = 50_000  # A table with no more than these is small already.
_FREQUENT_WORDS = 20_000  # They always stay, since an unknown word does not count in the mean.


class Pruning(NamedTuple):
    model: StoredModel
    shortest: dict[str, float]  # for each table, the least squared length of a row that stays
    rules: ClassifierRules  # for the pruned model

    @staticmethod
    def of(model: StoredModel) -> "Pruning | None":
        """Return None for word vectors, and for a classifier that is small or pruned already."""
        rules = model.manifest.classifier
        if not rules or rules.is_pruned or model.manifest.levels:
            return None
        words, buckets = (_Cut.of(model, table) for table in VECTOR_TABLES)
        if words.kept_share == buckets.kept_share == 1:
            return None
        if rules.least_known:  # Fewer of a token's n-grams have rows now.
            rules = replace(rules, least_known=rules.least_known * buckets.kept_share)
        return Pruning(model, {"words": words.shortest, "subwords": buckets.shortest}, rules)

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yield the rows that stay, as `StoredModel.read` does."""
        frequent = _FREQUENT_WORDS if table == "words" else 0
        for batch in self.model.read(table):
            is_kept = _lengths(batch) >= self.shortest[table]
            is_kept[:frequent] = True
            frequent = max(frequent - len(is_kept), 0)
            if is_kept.any():
                kept = np.flatnonzero(is_kept)
                yield {name: _taken(column, kept) for name, column in batch.items()}


class _Cut(NamedTuple):
    """Each table has its own, since the rows of words that came from word vectors are longer."""

    shortest: float
    kept_share: float

    @staticmethod
    def of(model: StoredModel, table: str) -> "_Cut":
        if model.manifest.rows(table) <= _FEWEST_ROWS:
            return _Cut(0, 1)
        longest_first = -np.sort(-np.concatenate([*map(_lengths, model.read(table))]))
        weights = np.cumsum(longest_first, dtype=np.float64)
        kept = max(int(np.searchsorted(weights, _KEPT_WEIGHT * weights[-1])) + 1, _FEWEST_ROWS)
        return _Cut(float(longest_first[kept - 1]), kept / len(longest_first))


def _lengths(batch: dict[str, Any]) -> Array:
    lengths: Array = np.square(batch["vector"]).sum(axis=1)
    return lengths


def _taken(column: Any, rows: Array) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows)
