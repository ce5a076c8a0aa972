"""Scoring a classifier on labelled rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.classifiers.given import MOST_GIVEN, THRESHOLD
from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.corpus.labels import pieces_and_labels
from sisg_spark.display.tables import TextTable
from sisg_spark.errors import UsageError
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage.records import to_json
from sisg_spark.text.strings import matches
from sisg_spark.text.tokenizers import Tokens, intern

_BINS = 10  # of equal width, for the calibration error
_CONFUSED_LABELS = 20  # the most frequent, which the matrix shows one by one


class LabelledSet(NamedTuple):
    texts: pa.Array
    labels: Tokens
    unlabelled: int  # rows that were left out

    @staticmethod
    def of(name: str, batches: Iterable[pa.Array]) -> "LabelledSet":
        """`batches` are in the form of `labelled_rows`."""
        texts, lists, unlabelled = [], [], 0
        for rows in batches:
            _, (names, ids) = pieces_and_labels(rows)
            is_labelled = ids.lengths > 0
            unlabelled += int((~is_labelled & matches(rows.field("text"), r"\S")).sum())
            texts.append(rows.field("text").filter(is_labelled))
            labels = pa.LargeListArray.from_arrays(ids.starts, names.take(ids.values))
            lists.append(labels.filter(is_labelled))
        if not sum(map(len, texts)):
            raise UsageError(f"No row of {name} has a label. Name their column with --label.")
        return LabelledSet(pa.concat_arrays(texts), intern(pa.concat_arrays(lists)), unlabelled)


class LabelScore(NamedTuple):
    precision: float | None  # None if the label was never given
    recall: float | None  # None if no row has it
    f1: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class LabelScores:
    rows: int
    unlabelled_rows: int
    unanswered_rows: int  # in whose text the model knows nothing
    precision_at_1: float
    recall_at_1: float
    macro_f1: float  # over the labels that the set has
    calibration_error: float  # of the likeliest label
    labels: dict[str, LabelScore]  # the most frequent first
    unknown_labels: list[str]  # that the set has, and the model has not
    confusion: TextTable

    def to_json(self) -> dict[str, Any]:
        figures: dict[str, Any] = to_json(self)
        del figures["confusion"]
        return figures

    def summary(self, name: str) -> TextTable:
        rows = [
            ("precision at 1 %", self.precision_at_1),
            ("recall at 1 %", self.recall_at_1),
            ("mean F1 of the labels %", self.macro_f1),
            ("calibration error %", self.calibration_error),
            ("rows", self.rows),
            ("rows that got no label", self.unanswered_rows),
            ("rows left out, with no label", self.unlabelled_rows),
        ]
        return TextTable((name, ""), rows)

    def by_label(self) -> TextTable:
        rows = [(label, *score) for label, score in self.labels.items()]
        return TextTable(("label", "precision %", "recall %", "F1 %", "rows"), rows)


def score_labels(model: ServedClassifier, labelled: LabelledSet) -> LabelScores:
    predictor, rows = model.predictor, len(labelled.texts)
    # The labels are numbered as the model has them, and after those come the ones that it lacks.
    names = pc.unique(pa.concat_arrays([predictor.labels, labelled.labels.words.cast(pa.string())]))
    numbers = pc.index_in(labelled.labels.words.cast(pa.string()), names).to_numpy()
    true = labelled.labels.ids._replace(values=numbers[labelled.labels.ids.values])

    has_own_probabilities = predictor.rules.loss in ("ova", "ns")
    k = np.full(rows, MOST_GIVEN if has_own_probabilities else 1)
    predicted, probabilities = predictor.predict(labelled.texts, k)
    is_right = np.isin(_keys(predicted, len(names)), _keys(true, len(names)))
    is_answered = predicted.lengths > 0
    likeliest = predicted.starts[:-1][is_answered]
    is_given = probabilities >= (THRESHOLD if has_own_probabilities else 0)

    actual = np.bincount(true.values, minlength=len(names))
    given = np.bincount(predicted.values[is_given], minlength=len(names))
    right = np.bincount(predicted.values[is_given & is_right], minlength=len(names))
    order = np.argsort(-actual, kind="stable")
    labels = {
        names[n].as_py(): _label_score(int(right[n]), int(given[n]), int(actual[n]))
        for n in order
        if actual[n] or given[n]
    }
    first_choices = np.full(rows, -1)
    first_choices[is_answered] = predicted.values[likeliest]
    right_at_1 = int(is_right[likeliest].sum())
    return LabelScores(
        rows=rows,
        unlabelled_rows=labelled.unlabelled,
        unanswered_rows=rows - len(likeliest),
        precision_at_1=right_at_1 / rows,
        recall_at_1=right_at_1 / len(true.values),
        macro_f1=float(np.mean([score.f1 for score in labels.values() if score.rows])),
        calibration_error=calibration_error(probabilities[likeliest], is_right[likeliest]),
        labels=labels,
        unknown_labels=names[len(predictor.labels) :].to_pylist(),
        confusion=_confusion(names, order[actual[order] > 0], true, first_choices),
    )


def held_out_precision(corpus: dict[str, Any]) -> str:
    """Say what training measured, from a manifest's `corpus`."""
    if "precision_at_1" not in corpus:
        return "The model records no precision of its own."
    rows = f"{corpus['held_out_rows']:,} rows that training held out"
    return f"Precision at 1 was {corpus['precision_at_1']:.1%} on {rows}."


def calibration_error(probabilities: Array, is_right: Array) -> float:
    """Return the mean gap between a probability and how often those like it were right."""
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(np.int64)
    gaps = np.bincount(bins, probabilities - is_right, _BINS)
    return float(np.abs(gaps).sum() / max(len(bins), 1))


def _keys(lists: Ragged, labels: int) -> Array:
    """Return a number for each pair of a row and one of its labels."""
    keys: Array = np.repeat(np.arange(len(lists.lengths)), lists.lengths) * labels + lists.values
    return keys


def _label_score(right: int, given: int, actual: int) -> LabelScore:
    return LabelScore(
        precision=right / given if given else None,
        recall=right / actual if actual else None,
        f1=2 * right / (given + actual),
        rows=actual,
    )


def _confusion(names: pa.Array, by_rows: Array, true: Ragged, first_choices: Array) -> TextTable:
    """Count, for each true label, the rows that got each label first. -1 is no label."""
    shown = by_rows[:_CONFUSED_LABELS]
    other, none = len(shown), len(shown) + 1
    places = np.append(np.full(len(names), other), none)
    places[shown] = np.arange(len(shown))
    counts = np.zeros((other + 1, none + 1), np.int64)
    np.add.at(counts, (places[true.values], np.repeat(places[first_choices], true.lengths)), 1)

    titles = [*names.take(shown).to_pylist(), "(other)", "(none)"]
    columns = [n for n in range(none + 1) if n < other or counts[:, n].any()]
    rows = [(titles[n], *row[columns].tolist()) for n, row in enumerate(counts) if row.any()]
    return TextTable(("true label", *(titles[n] for n in columns)), rows)
