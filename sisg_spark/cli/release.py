"""The commands that align, compare and publish models, and manage the versions of a root.

A root is a registry folder: it holds published versions, and a pointer to the current one.
The docstring of each command's function is its help.
"""

import argparse
import json
import logging
from typing import Any

from sisg_spark.cli.options import (
    Run,
    add_command,
    add_labelled_flags,
    add_model_command,
    add_output_flags,
    add_set_flags,
    add_settings,
    read_sets,
    read_values,
)
from sisg_spark.display.tables import TextTable, joined, printable
from sisg_spark.errors import RefusedError
from sisg_spark.model.format import check_has_vectors
from sisg_spark.model.root import Pointer, Root, Version
from sisg_spark.model.stored import StoredModel
from sisg_spark.release import versions
from sisg_spark.release.alignment import align
from sisg_spark.release.drift import measure_drift
from sisg_spark.release.drift_tables import drift_tables
from sisg_spark.release.gate import Check
from sisg_spark.release.publish import Publication
from sisg_spark.release.thresholds import GATE_RULES, Thresholds
from sisg_spark.settings import Rule
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import to_json
from sisg_spark.vectors.vectors import Vectors

log = logging.getLogger(__name__)

_KEEP_DAYS = Rule(group="prune", kind=float, help="", least=0, most=36_500)
_OUTCOME_WORDS = {
    "published": "is published",
    "unchanged": "is already current",
    "passed": "would be published",
}
_CHECK_MARKS = {True: "passed", False: "FAILED", None: "note"}
_VERSION_JSON_KEYS = ("version", "started", "published", "retired", "pinned", "rolled_back")


def add_commands(commands: Any) -> None:
    parser = add_model_command(commands, "align", _align)
    parser.add_argument("--to", required=True, metavar="MODEL", help="The model to align to.")
    add_output_flags(parser, "MODEL")

    parser = add_command(commands, "drift", _drift)
    parser.add_argument("old", metavar="OLD", help="A model's folder, or a root.")
    parser.add_argument("new", metavar="NEW", help="A model's folder, or a root.")
    add_set_flags(parser)

    parser = add_model_command(commands, "publish", _publish)
    parser.add_argument(
        "--to",
        required=True,
        metavar="ROOT",
        help="The registry folder to publish to. It is created if it is missing.",
    )
    parser.add_argument("--force", action="store_true", help="Publish even if the gate fails.")
    parser.add_argument(
        "--no-align",
        action="store_true",
        help="Do not rotate the model. Vectors stored from earlier versions may no longer match.",
    )
    parser.add_argument("--dry-run", action="store_true", help="Only apply the gate.")
    add_set_flags(parser)
    add_labelled_flags(parser)
    add_settings(parser, GATE_RULES)

    _add_root_command(commands, "versions", _versions)

    parser = _add_root_command(commands, "rollback", _rollback)
    parser.add_argument("--to", metavar="VERSION", help="Default: the one before.")

    parser = _add_root_command(commands, "pin", _pin)
    parser.add_argument("version", metavar="VERSION")
    parser.add_argument("--undo", action="store_true", help="Let it be pruned again.")

    parser = _add_root_command(commands, "prune", _prune)
    parser.add_argument(
        "--keep-days",
        type=float,
        default=7,
        metavar="DAYS",
        help="Keep versions that were current within this many days. Default: 7.",
    )
    parser.add_argument("--dry-run", action="store_true", help="Only list what would be deleted.")


def _add_root_command(commands: Any, name: str, run: Run) -> argparse.ArgumentParser:
    parser = add_command(commands, name, run)
    parser.add_argument(
        "root", metavar="ROOT", type=_root, help="A registry folder, as sisg publish makes it."
    )
    return parser


def _root(path: str) -> Root:
    return Root(Location.of(path))


def _verified_model(path: str) -> StoredModel:
    return StoredModel.checked(Location.of(path))


def _verified_vectors(path: str) -> StoredModel:
    model = _verified_model(path)
    check_has_vectors(*model)
    return model


def _align(options: argparse.Namespace) -> None:
    """Rotate a model onto another's coordinates. Its neighbours do not change."""
    model = _verified_vectors(options.model)
    target = _verified_vectors(options.to)
    output = Location.of(options.output)
    alignment = align(model, target, output, overwrite=options.overwrite)
    log.info(f"Wrote {output}.")
    if options.json:
        print(json.dumps(to_json(alignment)))
    else:
        print(
            f"The mean cosine of {alignment.words:,} frequent words went from "
            f"{alignment.cosine_before:.3f} to {alignment.cosine_after:.3f}."
        )


def _drift(options: argparse.Namespace) -> None:
    """Show what changed between two models."""
    sets = read_sets(options)
    old = _verified_vectors(options.old)
    new = _verified_vectors(options.new)
    drift = measure_drift(old, new, sets.with_typos_of(Vectors.of(old)))
    if drift.why_no_loss:
        log.warning(f"The losses cannot be compared. {drift.why_no_loss}")
    if options.json:
        print(json.dumps(to_json(drift)))
    else:
        print(joined(drift_tables(drift)))


def _publish(options: argparse.Namespace) -> None:
    """Make a model a root's current version, in that root's coordinates, if it passes the gate."""
    thresholds = Thresholds(**read_values(options, GATE_RULES))
    sets = read_sets(options)
    publication = Publication(
        model=_verified_model(options.model),
        root=_root(options.to),
        sets=sets,
        thresholds=thresholds,
        force=options.force,
        align=not options.no_align,
    )
    verdict = publication.dry_run() if options.dry_run else publication.publish()

    if options.json:
        print(json.dumps(to_json(verdict)))
    elif verdict.checks:
        print(_checks_table(verdict.checks).text())

    if verdict.outcome == "refused":
        raise RefusedError(
            f"The gate refused this model: {_findings(verdict.failed)}. "
            f"{verdict.previous} stays current. --force overrides the gate."
        )
    if verdict.failed:
        log.warning(f"--force overrides the gate: {_findings(verdict.failed)}.")
    is_first_version = verdict.previous is None
    if verdict.skipped and not is_first_version:
        names = ", ".join(check.name for check in verdict.skipped)
        log.warning(f"Checks that were skipped: {printable(names)}.")
    if not options.json:
        print(f"Version {verdict.version} {_OUTCOME_WORDS[verdict.outcome]}.")


def _checks_table(checks: list[Check]) -> TextTable:
    rows = [(check.name, _CHECK_MARKS[check.passed], check.finding) for check in checks]
    return TextTable(("check", "", ""), rows)


def _findings(checks: list[Check]) -> str:
    findings = [f"[{check.name}: {check.finding}]" for check in checks]
    return printable(" ".join(findings))


def _versions(options: argparse.Namespace) -> None:
    """List a root's versions, the latest first."""
    pointer = versions.require_pointer(options.root)
    _print_versions(pointer, as_json=options.json)


def _rollback(options: argparse.Namespace) -> None:
    """Make an earlier version current again."""
    pointer = versions.roll_back(options.root, options.to)
    _print_versions(pointer, as_json=options.json)
    log.info(f"Version {pointer.current} is current.")


def _pin(options: argparse.Namespace) -> None:
    """Keep a version from being pruned."""
    pointer = versions.pin(options.root, options.version, pinned=not options.undo)
    _print_versions(pointer, as_json=options.json)


def _prune(options: argparse.Namespace) -> None:
    """Delete old versions, but for pinned ones and those that a rollback or the gate needs."""
    days = _KEEP_DAYS.checked("--keep-days", options.keep_days)
    names = versions.prune(options.root, days, dry_run=options.dry_run)
    if not names:
        log.info(f"Every version is still needed, pinned, or within --keep-days {days:g}.")
    if options.json:
        print(json.dumps({"pruned": names, "dry_run": options.dry_run}))
    else:
        verb = "Would prune" if options.dry_run else "Pruned"
        listed = ", ".join(names) or "nothing"
        print(f"{verb} {listed}.")


def _print_versions(pointer: Pointer, *, as_json: bool) -> None:
    latest_first = pointer.kept[::-1]
    if as_json:
        listed = [_version_json(version) for version in latest_first]
        print(json.dumps({"current": pointer.current, "versions": listed}))
    else:
        rows = [_version_row(version) for version in latest_first]
        print(TextTable(("version", "run started (UTC)", "published", ""), rows).text())


def _version_json(version: Version) -> dict[str, Any]:
    return {key: getattr(version, key) for key in _VERSION_JSON_KEYS}


def _version_row(version: Version) -> list[str]:
    marks = []
    if not version.retired:
        marks.append("current")
    if version.pinned:
        marks.append("pinned")
    if version.rolled_back:
        marks.append("rolled back")
    started = _to_the_second(version.started)
    published = _to_the_second(version.published)
    return [version.version, started, published, ", ".join(marks)]


def _to_the_second(iso_time: str) -> str:
    """Shorten 2026-05-01T09:30:00.123456+00:00 to 2026-05-01 09:30:00."""
    return iso_time[:19].replace("T", " ")
