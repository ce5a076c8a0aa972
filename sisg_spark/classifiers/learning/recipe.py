"""The resolved settings that shape a classifier, and the rates that follow from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from sisg_spark.simd.rows import padded
from sisg_spark.text.ngrams import Subwords


@dataclass(frozen=True, kw_only=True)
class Recipe:
    dim: int
    epochs: int
    lr: float
    loss: str
    min_count: int
    word_ngrams: int
    minn: int
    maxn: int
    buckets: int
    seed: int

    @staticmethod
    def of(settings: Mapping[str, Any], labels: int) -> "Recipe":
        """Every step lies in the span of the labels' rows, so further columns would stay zeros.

        Those are neither trained nor stored. An export adds them.
        """
        values = {item.name: settings[item.name] for item in fields(Recipe)}
        if not settings["warm_start"]:
            values["dim"] = min(settings["dim"], padded(labels + 1))
        return Recipe(**values)

    @property
    def subwords(self) -> Subwords:
        return Subwords.of_settings(vars(self))

    @property
    def bucket_rows(self) -> int:
        return self.buckets if self.maxn or self.word_ngrams > 1 else 0

    @property
    def dropout(self) -> float:
        """A word's character n-grams say much the same, so more of them can be left out."""
        return 0.5 if self.maxn else 0.2

    def output_rate(self, labels: int) -> float:
        """A few labels start at right angles, and can stay. Many must find their directions."""
        return 0.02 * self.lr * math.sqrt(labels)
