"""The commands that evaluate a model."""

import argparse
import json
import logging
from typing import TYPE_CHECKING, Any

from sisg_spark.cli.options import add_model_command, add_output_flags, add_set_flags, read_sets
from sisg_spark.display.tables import TextTable, joined
from sisg_spark.errors import NoLossError
from sisg_spark.evaluation.lines import read_lines
from sisg_spark.evaluation.scores import ANALOGY_WORDS
from sisg_spark.lookup.vectors import Vectors
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Rule
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
if TYPE_CHECKING:
    from sisg_spark.evaluation.loss import Losses

_COUNT = Rule("evaluate", int, "", 1)


def add_commands(commands: Any) -> None:
    evaluate = add_model_command(commands, "evaluate", _evaluate)
    add_set_flags(evaluate)
    add = evaluate.add_argument
    add("--null-oov", action="store_true", help="Give unseen words a null vector (sisg-).")
    text = f"Limit analogies to the N most frequent words. Default: {ANALOGY_WORDS}."
    add("--analogy-words", type=int, default=ANALOGY_WORDS, metavar="N", help=text)
    add("-k", type=int, default=10, help="Nearest words for misspellings. Default: 10.")
    add("--against", metavar="MODEL", help="Compare held-out loss with this model's.")
    add("--held-out", metavar="FILE", help="Measure the loss on this text, a sentence a line.")
    report = add_model_command(commands, "report", _report, json=False)
    add_output_flags(report, "FILE.html")
    add_set_flags(report)
    for command in (evaluate, report):
        command.add_argument(
            "--fold-case", action="store_true", help="Ignore case, as gensim does."
        )


def _evaluate(options: argparse.Namespace) -> None:
    """Score a model on sets; or with none, by its held-out loss and on generated typos."""
    sets, model = read_sets(options), StoredModel.checked(Location.of(options.model))
    words = _COUNT.checked("--analogy-words", options.analogy_words)
    k = _COUNT.checked("-k", options.k)
    against = [StoredModel.checked(Location.of(options.against))] if options.against else []
    models = [*against, model]
    losses = None
    if options.against or options.held_out or not sets:
        losses = _losses(models, options)
    vectors = Vectors.of(model)
    sets = sets or sets.with_typos_of(vectors)
    scores = sets.score(
        vectors, null_oov=options.null_oov, analogy_words=words, k=k, fold_case=options.fold_case
    )
    for warning in scores.warnings():
        log.warning(warning)
    if options.json:
        print(json.dumps(scores.to_json() | {"held_out": losses and _losses_json(losses)}))
    else:
        print(joined(scores.tables() + ([_losses_table(models, losses)] if losses else [])))


def _report(options: argparse.Namespace) -> None:
    """Write one HTML page about a model."""
    from sisg_spark.evaluation.report import write_report  # Matplotlib is slow to import

    model, output = StoredModel.checked(Location.of(options.model)), Location.of(options.output)
    write_report(
        model, read_sets(options), output, overwrite=options.overwrite, fold_case=options.fold_case
    )
    log.info(f"Wrote {output}.")


def _losses(models: list[StoredModel], options: argparse.Namespace) -> "Losses | None":
    from sisg_spark.evaluation.loss import held_out_losses  # Numba is slow to import

    file = options.held_out and Location.of(options.held_out)
    text = [line for _, line in read_lines(file, options.set_encoding)] if file else None
    try:
        return held_out_losses(models, text)
    except NoLossError as error:
        if options.against or options.held_out:
            raise
        log.warning(f"There is no held-out loss. {error}")
        return None


def _losses_json(found: "Losses") -> dict[str, Any]:
    *against, loss = found.losses
    counts = {"pairs": found.pairs, "tokens": found.tokens, "left_out": found.left_out}
    return {"loss": loss, "against_loss": against[0] if against else None, **counts}


def _losses_table(models: list[StoredModel], found: "Losses") -> TextTable:
    rows = [
        (model.location, f"{loss:.4f}", found.pairs, found.left_out)
        for model, loss in zip(models, found.losses, strict=True)
    ]
    return TextTable(("held-out text", "loss", "pairs", "tokens left out"), rows[::-1])
