"""Words with finished vectors and nothing else, as the tables of a model."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sisg_spark.model.format import PART_FLOATS, empty_subwords
from sisg_spark.ragged import Array

log = logging.getLogger(__name__)
_LARGEST = 1e15  # the square of a larger number may overflow in a cosine


def is_usable(values: Array) -> bool:
    return bool(np.abs(values).max() < _LARGEST)


class WordRows:
    """There are no n-grams, so unseen words get zeros. A `count` of 0 stands for their ranks."""

    def __init__(self, dim: int, rows: Iterator[tuple[bytes, Array]], count: int = 0) -> None:
        self.settings: dict[str, Any] = {"dim": dim, "minn": 0, "maxn": 0, "buckets": 0}
        self._rows, self._count, self.invalid_words = rows, count, 0

    def parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (table, columns) for each file of the model."""
        dim, rows = self.settings["dim"], self._distinct()
        vectors = np.empty((max(PART_FLOATS // dim, 1), dim), np.float32)
        while True:
            words = []
            for vector, (word, values) in zip(vectors, rows, strict=False):
                words.append(word)
                vector[:] = values
            if not words:
                break
            counts = np.full(len(words), self._count)
            yield (
                "words",
                {"word": pa.array(words), "count": counts, "vector": vectors[: len(words)]},
            )
        yield "subwords", empty_subwords(dim)

    def _distinct(self) -> Iterator[tuple[str, Array]]:
        seen, repeated = set[str](), 0
        for raw, values in self._rows:
            word = raw.decode(errors="backslashreplace")
            self.invalid_words += word.encode() != raw
            repeated += word in seen
            if word not in seen:
                seen.add(word)
                yield word, values
        if repeated:
            log.warning(f"{repeated:,} duplicate word(s). Each keeps its first vector.")
