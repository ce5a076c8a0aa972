"""`sisg evaluate`."""

import argparse
import json
from collections.abc import Iterable
from typing import Any

from sisg_spark.cli.looking import add_model_command, printable
from sisg_spark.errors import UsageError
from sisg_spark.model.model import open_checked
from sisg_spark.model.unpacking import unpack
from sisg_spark.model.vectors import Vectors
from sisg_spark.records import to_json
from sisg_spark.settings import Settings
from sisg_spark.storage import Location


def add_commands(commands: Any) -> None:
    add = add_model_command(commands, "evaluate", _evaluate).add_argument
    files = {"action": "extend", "nargs": "+", "default": [], "metavar": "FILE"}
    add("--similarity", help="Sets of two words and a score.", **files)  # type: ignore[arg-type]
    add("--analogies", help="Sets of four words a line.", **files)  # type: ignore[arg-type]
    add("--null-oov", action="store_true", help="Give unseen words a null vector (sisg-).")
    add("--score-column", help="The score's column, by name or by number from 1.")
    add("--max-vocab", type=int, default=300_000, help="Words for analogies. Default: 300000.")
    add("--encoding", default="utf-8", help="Of sets with no byte-order mark. Default: utf-8.")


def _evaluate(options: argparse.Namespace) -> None:
    """Score a model on word similarity and analogy sets."""
    # SciPy takes a second to import, which the other commands should not pay.
    from sisg_spark.evaluation.analogies import score_analogies
    from sisg_spark.evaluation.sets import read_analogies, read_pairs
    from sisg_spark.evaluation.similarity import score_similarity

    if not options.similarity and not options.analogies:
        raise UsageError("Name at least one set, with --similarity or --analogies.")
    encoding = Settings(encoding=options.encoding, max_vocab=options.max_vocab).encoding
    pairs = {
        n: read_pairs(f, encoding, options.score_column) for n, f in _named(options.similarity)
    }
    questions = {name: read_analogies(file, encoding) for name, file in _named(options.analogies)}
    vectors = Vectors(unpack(*open_checked(Location.of(options.model))))
    similarity = {
        n: score_similarity(vectors, p, null_oov=options.null_oov) for n, p in pairs.items()
    }
    analogies = {n: score_analogies(vectors, q, options.max_vocab) for n, q in questions.items()}
    if options.json:
        by_file = {name: result.to_json() for name, result in analogies.items()}
        print(json.dumps({"similarity": to_json(similarity), "analogies": by_file}))
        return
    _print_table(
        ("similarity", "Spearman x 100", "95% interval", "pairs", "with unseen words"),
        [
            (
                name,
                _percent(s.spearman),
                " to ".join(map(_percent, s.interval or ())),
                s.pairs,
                s.oov,
            )
            for name, s in similarity.items()
        ],
    )
    for name, result in analogies.items():
        sections = [*result.sections.items(), *result.totals.items()]
        _print_table(
            (name, "accuracy %", "asked", "left out"),
            [(section, _percent(s.accuracy), s.asked, s.left_out) for section, s in sections],
        )


def _named(paths: list[str]) -> Iterable[tuple[str, Location]]:
    """Name each set by its file's name, or by its path where two share a name."""
    files = {path: Location.of(path) for path in paths}
    names = [file.name for file in files.values()]
    return ((f.name if names.count(f.name) == 1 else path, f) for path, f in files.items())


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _print_table(header: tuple[str, ...], rows: list[tuple[Any, ...]]) -> None:
    if not rows:
        return
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *figures in cells:
        print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
    print()
