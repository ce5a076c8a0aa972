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
_FEWEST_ROWS = 50_000  # A model with no more than these is small already.
_FREQUENT_WORDS = 20_000  # They always stay, since an unknown word does not count in the mean.


class Pruning(NamedTuple):
    model: StoredModel
    shortest: float  # the least squared length of a row that stays
    rules: ClassifierRules  # for the pruned model

    @staticmethod
    def of(model: StoredModel) -> "Pruning | None":
        """Return None for word vectors, and for a classifier that is small or pruned already."""
        rules = model.manifest.classifier
        if not rules or rules.is_pruned or model.manifest.levels:
            return None
        batches = [rows for table in VECTOR_TABLES for rows in map(_lengths, model.read(table))]
        longest_first = -np.sort(-np.concatenate(batches))
        weights = np.cumsum(longest_first, dtype=np.float64)
        kept = max(int(np.searchsorted(weights, _KEPT_WEIGHT * weights[-1])), _FEWEST_ROWS)
        if kept >= len(longest_first):
            return None
        if rules.least_known:  # Fewer of a token's n-grams have rows now.
            rules = replace(rules, least_known=rules.least_known * kept / len(longest_first))
        return Pruning(model, float(longest_first[kept]), rules)

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yield the rows that stay, as `StoredModel.read` does."""
        frequent = _FREQUENT_WORDS if table == "words" else 0
        for batch in self.model.read(table):
            is_kept = _lengths(batch) >= self.shortest
            is_kept[:frequent] = True
            frequent = max(frequent - len(is_kept), 0)
            if is_kept.any():
                kept = np.flatnonzero(is_kept)
                yield {name: _taken(column, kept) for name, column in batch.items()}


def _lengths(batch: dict[str, Any]) -> Array:
    lengths: Array = np.square(batch["vector"]).sum(axis=1)
    return lengths


def _taken(column: Any, rows: Array) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows)
