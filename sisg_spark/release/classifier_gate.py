"""The checks that a classifier must pass to replace the current version."""

import math
from collections.abc import Iterator

from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.evaluation.label_scores import score_labels
from sisg_spark.evaluation.scores import Sets
from sisg_spark.model.stored import StoredModel
from sisg_spark.release.gate import Check, score_check
from sisg_spark.release.thresholds import Thresholds

_RARE_LABEL = 0.001  # of the rows. A label with a smaller share comes and goes by chance.
_FEWEST_ROWS = 5  # likewise
_STANDARD_ERRORS = 2


def apply_classifier_gate(
    current: StoredModel, model: StoredModel, sets: Sets, limits: Thresholds
) -> list[Check]:
    """At least one of the two models is a classifier."""
    if not (current.manifest.classifier and model.manifest.classifier):
        finding = "word vectors and classifiers have different functions, and cannot share a root"
        return [Check("kind", False, finding)]
    checks = [_check_labels(current, model), *_check_sets(current, model, sets, limits)]
    if not sets.labelled:
        checks.append(_check_held_out(current, model, limits))
    return checks


def _check_labels(current: StoredModel, model: StoredModel) -> Check:
    """Programs ask for labels by name, so none that matters may go."""
    old, new = _label_counts(current), _label_counts(model)
    least = max(_RARE_LABEL * sum(old.values()), _FEWEST_ROWS)
    lost = [label for label in old if label not in new]
    if not lost:
        return Check("labels", True, f"all {len(old):,} of them stay")
    finding = f"{len(lost):,} of {len(old):,} are gone, such as {lost[0]}"
    if old[lost[0]] < least:  # The first is the most frequent.
        return Check("labels", True, f"{finding}, but those were rare")
    return Check("labels", False, finding)


def _check_sets(
    current: StoredModel, model: StoredModel, sets: Sets, limits: Thresholds
) -> Iterator[Check]:
    for name, rows in sets.labelled.items():
        old, new = (score_labels(ServedClassifier.of(each), rows) for each in (current, model))
        if not (old.precision_at_1 or new.precision_at_1):  # Such a score could never fall.
            yield Check(name, False, "neither version gets a row right: check --label and --column")
            continue
        yield score_check(f"{name} precision at 1", old.precision_at_1, new.precision_at_1, limits)
        yield score_check(f"{name} mean F1", old.macro_f1, new.macro_f1, limits)


def _check_held_out(current: StoredModel, model: StoredModel, limits: Thresholds) -> Check:
    """Each was scored on its own rows, so a fall must also be beyond what chance gives."""
    name = "held-out precision at 1"
    old, new = current.manifest.corpus, model.manifest.corpus
    if "precision_at_1" not in old or "precision_at_1" not in new:
        finding = "a version records none, and nothing else can judge: name rows with --labelled"
        return Check(name, False, finding)
    variances = [
        each["precision_at_1"] * (1 - each["precision_at_1"]) / each["held_out_rows"]
        for each in (old, new)
    ]
    by_chance = _STANDARD_ERRORS * math.sqrt(sum(variances))
    check = score_check(name, old["precision_at_1"], new["precision_at_1"], limits)
    if not check.passed and old["precision_at_1"] - new["precision_at_1"] < by_chance:
        return Check(name, True, f"{check.finding}, but so few rows may differ as much by chance")
    return check


def _label_counts(model: StoredModel) -> dict[str, int]:
    counts: dict[str, int] = {}
    for rows in model.read("labels"):
        counts.update(zip(rows["label"].to_pylist(), rows["count"].tolist(), strict=True))
    return counts
