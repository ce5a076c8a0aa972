"""The commands that evaluate a model."""

import argparse
import json
import logging
from typing import Any

from sisg_spark.classifiers.served import ServedClassifier, find_served
from sisg_spark.cli.options import (
    add_labelled_flags,
    add_model_command,
    add_output_flags,
    add_set_flags,
    read_sets,
)
from sisg_spark.display.tables import joined
from sisg_spark.errors import NoLossError, UsageError
from sisg_spark.evaluation.label_scores import held_out_precision, score_labels
from sisg_spark.evaluation.lines import read_lines
from sisg_spark.evaluation.loss_summary import LossSummary, loss_as_recorded, loss_on_text
from sisg_spark.evaluation.scores import ANALOGY_WORDS, Sets
from sisg_spark.installing import MissingLibraryError
from sisg_spark.model.format import read_manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Rule
from sisg_spark.storage.location import Location
from sisg_spark.vectors.vectors import Vectors

log = logging.getLogger(__name__)
_COUNT = Rule("evaluate", int, "", 1)


def add_commands(commands: Any) -> None:
    evaluate = add_model_command(commands, "evaluate", _evaluate)
    add_set_flags(evaluate)
    add_labelled_flags(evaluate)
    evaluate.add_argument(
        "--null-oov", action="store_true", help="Give unseen words a null vector (sisg-)."
    )
    evaluate.add_argument(
        "--analogy-words",
        type=int,
        default=ANALOGY_WORDS,
        metavar="N",
        help=f"Limit analogies to the N most frequent words. Default: {ANALOGY_WORDS}.",
    )
    evaluate.add_argument(
        "-k", type=int, default=10, help="Nearest words for misspellings. Default: 10."
    )
    evaluate.add_argument(
        "--against", metavar="MODEL", help="Compare held-out loss with this model's."
    )
    evaluate.add_argument(
        "--held-out", metavar="FILE", help="Measure the loss on this text, a sentence a line."
    )
    _add_fold_case_flag(evaluate)

    report = add_model_command(commands, "report", _report, json=False)
    add_output_flags(report, "FILE.html")
    add_set_flags(report)
    add_labelled_flags(report)
    _add_fold_case_flag(report)


def _add_fold_case_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fold-case", action="store_true", help="Ignore case, as gensim does.")


def _evaluate(options: argparse.Namespace) -> None:
    """Score a model on sets; or with none, by its held-out loss and on generated typos."""
    sets = read_sets(options)
    found = find_served(Location.of(options.model), version=None)
    sets.check_suit(found.location, is_classifier=isinstance(found, ServedClassifier))
    if isinstance(found, ServedClassifier):
        _evaluate_classifier(found, sets, options)
        return
    model = StoredModel.checked(found.location)
    analogy_words = _COUNT.checked("--analogy-words", options.analogy_words)
    k = _COUNT.checked("-k", options.k)

    loss = None
    if options.against or options.held_out:
        loss = _requested_loss(model, options)
    elif not sets:
        loss = _loss_if_any(model)

    vectors = Vectors.of(model)
    if not sets:
        sets = sets.with_typos_of(vectors)
    scores = sets.score(
        vectors,
        null_oov=options.null_oov,
        analogy_words=analogy_words,
        k=k,
        fold_case=options.fold_case,
    )
    for warning in scores.warnings():
        log.warning(warning)
    if options.json:
        held_out = loss.figures if loss else None
        print(json.dumps(scores.to_json() | {"held_out": held_out}))
    else:
        loss_tables = loss.tables if loss else []
        print(joined(scores.tables() + loss_tables))


def _evaluate_classifier(model: ServedClassifier, sets: Sets, options: argparse.Namespace) -> None:
    if options.against or options.held_out:
        raise UsageError(f"{model.location} is a classifier. Name rows for it with --labelled.")
    if not sets.labelled:
        _show_recorded_precision(model, as_json=options.json)
        return
    scores = {name: score_labels(model, rows) for name, rows in sets.labelled.items()}
    tables = []
    for name, result in scores.items():
        tables += [result.by_label(), result.summary(name)]
        if result.unknown_labels:
            log.warning(f"The model lacks {len(result.unknown_labels):,} of the labels of {name}.")
    if options.json:
        print(json.dumps({"labelled": {name: each.to_json() for name, each in scores.items()}}))
    else:
        print(joined(tables))


def _show_recorded_precision(model: ServedClassifier, *, as_json: bool) -> None:
    entry = model.location.stat()
    corpus = read_manifest(model.location).corpus if entry and entry.is_folder else {}
    if as_json:
        held_out = {key: corpus.get(key) for key in ("precision_at_1", "held_out_rows")}
        print(json.dumps({"labelled": {}, "held_out": held_out}))
    else:
        print(f"{held_out_precision(corpus)} With --labelled rows, this scores each label.")


def _requested_loss(model: StoredModel, options: argparse.Namespace) -> LossSummary:
    against = StoredModel.checked(Location.of(options.against)) if options.against else None
    if not options.held_out:
        return loss_as_recorded(model, against)
    lines = read_lines(Location.of(options.held_out), options.set_encoding)
    return loss_on_text([line.text for line in lines], model, against)


def _loss_if_any(model: StoredModel) -> LossSummary | None:
    """The user did not ask for the loss, so the command goes on without it."""
    try:
        return loss_as_recorded(model, against=None)
    except (NoLossError, MissingLibraryError) as error:
        log.warning(f"There is no held-out loss. {error}")
        return None


def _report(options: argparse.Namespace) -> None:
    """Write one HTML page about a model."""
    from sisg_spark.evaluation.report import write_report  # Numba is slow to import

    model = StoredModel.checked(Location.of(options.model))
    output = Location.of(options.output)
    sets = read_sets(options)
    write_report(model, sets, output, overwrite=options.overwrite, fold_case=options.fold_case)
    log.info(f"Wrote {output}.")
