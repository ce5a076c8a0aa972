"""One HTML page about a model. It loads nothing, runs nothing, and escapes all that it is given."""

import base64
import logging
from functools import partial
from importlib import resources
from itertools import chain, islice
from typing import Any, NamedTuple

import jinja2
import numpy as np

from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.display.tables import TextTable, printable
from sisg_spark.evaluation import plots
from sisg_spark.evaluation.label_scores import held_out_precision, score_labels
from sisg_spark.evaluation.paper import beside_morphological_methods, beside_the_papers_models
from sisg_spark.evaluation.scores import Sets
from sisg_spark.evaluation.verdict import verdict
from sisg_spark.installing import MissingLibraryError, require
from sisg_spark.lookup.model import Model
from sisg_spark.model.guards import check_output_file
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location
from sisg_spark.vectors.vectors import Vectors

log = logging.getLogger(__name__)

_EXAMPLES = 12  # words in each list of examples
_NEIGHBOURS = 6  # shown for each example
_NGRAMS = 5  # shown for each example
_STOP_WORDS = 200  # about this many of the most frequent words have uninformative neighbours

Rounds = list[dict[str, Any]]  # the manifest's record of each round of training
Scored = list[tuple[str, float]]


class _Example(NamedTuple):
    word: str
    original: str | None  # if the word is misspelled
    neighbours: Scored


def write_report(
    stored: StoredModel, sets: Sets, output: Location, *, overwrite: bool, fold_case: bool
) -> None:
    output = check_output_file(output, [stored.location], overwrite=overwrite)
    manifest = stored.manifest
    sets.check_suit(stored.location, is_classifier=bool(manifest.classifier))
    findings = (
        _of_classifier(stored, sets)
        if manifest.classifier
        else _of_vectors(stored, sets, fold_case)
    )
    page = _template().render(
        name=printable(stored.location.name),
        manifest=manifest,
        facts={
            "Settings": _facts(manifest.settings),
            "Corpus": _facts({"words": manifest.rows("words")} | manifest.corpus),
            "Plan": _facts(manifest.plan),
        },
        rounds_plot=_rounds_plot(manifest.rounds),
        rounds=_rounds_table(manifest.rounds),
        **findings,
    )
    with output.replacing() as file:
        file.write(page.encode())


def _of_vectors(stored: StoredModel, sets: Sets, fold_case: bool) -> dict[str, Any]:
    vectors = Vectors.of(stored)
    model = Model(stored)
    sets = sets.with_typos_of(vectors)
    scores = sets.score(vectors, fold_case=fold_case)
    return {
        "verdict": verdict(stored, scores),
        "scores": scores.tables(),
        "papers_models": beside_the_papers_models(sets, scores),
        "morphological_methods": beside_morphological_methods(sets, scores),
        "neighbours": _neighbours(model, vectors, sets),
        "ngrams": _important_ngrams(model, vectors),
    }


def _of_classifier(stored: StoredModel, sets: Sets) -> dict[str, Any]:
    model = ServedClassifier.of(stored)
    scores = {name: score_labels(model, rows) for name, rows in sets.labelled.items()}
    findings = [
        f"Precision at 1 is {result.precision_at_1:.1%} on the {result.rows:,} rows of {name}."
        for name, result in scores.items()
    ]
    findings.append(held_out_precision(stored.manifest.corpus))
    if not scores:
        findings.append("With --labelled rows, this page scores each label.")
    return {"verdict": findings, "label_scores": scores}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    source = resources.files(__package__) / "report.html"
    return environment.from_string(source.read_text("utf-8"))


def _neighbours(model: Model, vectors: Vectors, sets: Sets) -> dict[str, list[_Example]]:
    def example(word: str, original: str | None = None) -> _Example:
        return _Example(word, original, model.nearest(word, _NEIGHBOURS))

    size = len(vectors.lexicon.words)
    stop_words = _count_stop_words(size)
    frequent = _words_between(vectors, stop_words, min(10 * stop_words + _EXAMPLES, size))
    rare = _words_between(vectors, size * 3 // 4, size)
    misspellings = islice(chain.from_iterable(sets.misspellings.values()), _EXAMPLES)
    return {
        "Frequent words": [example(word) for word in frequent],
        "Rare words": [example(word) for word in rare],
        "Misspelled words": [example(typo, original) for typo, original in misspellings],
    }


def _important_ngrams(model: Model, vectors: Vectors) -> list[tuple[str, Scored]]:
    size = len(vectors.lexicon.words)
    rows = []
    for word in _words_between(vectors, _count_stop_words(size), size):
        ngrams = model.explain(word)
        if ngrams:
            rows.append((word, ngrams[:_NGRAMS]))
    return rows


def _count_stop_words(vocabulary_size: int) -> int:
    return min(_STOP_WORDS, vocabulary_size // 10)


def _words_between(vectors: Vectors, start: int, stop: int) -> list[str]:
    """Return example words, spread evenly over a range of ranks in the vocabulary."""
    ranks = np.unique(np.linspace(start, stop - 1, _EXAMPLES).astype(np.int64))
    return list(vectors.lexicon.words.take(ranks).to_pylist())


def _facts(values: dict[str, Any]) -> TextTable:
    rows = []
    for name, value in values.items():
        if value is None:
            continue
        if isinstance(value, float):  # a table would show it as a percentage
            value = f"{value:.4g}"
        elif isinstance(value, bool):
            value = str(value).lower()
        rows.append((name.replace("_", " "), value))
    return TextTable(("", ""), rows)


def _rounds_table(rounds: Rounds) -> TextTable:
    rows = []
    for number, record in enumerate(rounds, 1):
        row = [number, record["epoch"], record["tokens"]]
        for key in ("training_loss", "held_out_loss", "seconds"):
            row.append(None if record[key] is None else f"{record[key]:.3f}")
        rows.append(row)
    header = ("round", "epoch", "tokens", "training loss", "held-out loss", "seconds")
    return TextTable(header, rows)


def _rounds_plot(rounds: Rounds) -> str | None:
    """Return an SVG in base 64. Without Matplotlib, the page shows only the table of rounds."""
    if not rounds:
        return None
    try:
        require("The report's chart", "matplotlib")
    except MissingLibraryError as error:
        log.warning(f"The report has no chart. {error}")
        return None
    losses = {"training": "training_loss", "held-out": "held_out_loss"}
    times = {
        "whole round": "seconds",
        "train": "train_seconds",
        "merge": "merge_seconds",
        "transfer": "transfer_seconds",
    }
    panels = {"Loss": _rounds_panel(rounds, losses), "Seconds": _rounds_panel(rounds, times)}
    return base64.b64encode(plots.render(panels, "svg")).decode()


def _rounds_panel(rounds: Rounds, keys_by_label: dict[str, str]) -> plots.Draw:
    series = {}
    for label, key in keys_by_label.items():
        values = [record[key] for record in rounds]
        if any(values):
            series[label] = values
    return partial(plots.lines, x=range(1, len(rounds) + 1), series=series, x_label="round")
