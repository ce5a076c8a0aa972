"""A classifier as Python programs use it."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.lookup.classifier_sql import as_texts
from sisg_spark.lookup.python_values import Text, as_column, check_count


class Classifier:
    """A classifier, memory-mapped and safe to share between threads. Get one from `load`."""

    def __init__(self, served: ServedClassifier) -> None:
        self._served = served
        self._predictor = served.predictor

    def __repr__(self) -> str:
        return f"<sisg_spark.Classifier {self._served.location}, version {self.version}>"

    def __reduce__(self) -> tuple[type, tuple[ServedClassifier]]:
        """Pickle the path and the version, and neither the weights nor the store's keys."""
        return Classifier, (self._served.without_secrets(),)

    @property
    def version(self) -> str:
        """A hash of the model's content. Equal versions give equal answers."""
        return self._served.version

    @property
    def labels(self) -> list[str]:
        """The labels, most frequent first."""
        return self._labels.tolist()  # type: ignore[no-any-return]

    def predict(self, texts: Iterable[Text], k: int = 1) -> list[list[tuple[str, float]]]:
        """Return (label, probability) for each text's `k` likeliest labels. None has no labels."""
        column = as_column(texts, "predict")
        counts = np.full(len(column), min(check_count(k, "k"), len(self._labels)))
        if column.null_count:
            counts *= column.is_valid().to_numpy(zero_copy_only=False)
        labels, probabilities = self._predictor.predict(as_texts(column, "predict"), counts)
        names = self._labels[labels.values].tolist()
        pairs = list(zip(names, probabilities.tolist(), strict=True))
        return [pairs[start:stop] for start, stop in pairwise(labels.starts.tolist())]

    def tokens(self, text: Text) -> list[str]:
        """Return the tokens that the model sees in a text."""
        column: pa.Array = as_texts(as_column([text], "tokens"), "tokens")
        return list(self._predictor.tokens(column)[0].as_py())

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self._predictor.labels.to_pylist(), object)
