"""Publishing: verify the files, apply the gate, copy, and only then move the pointer."""

import contextlib
from dataclasses import dataclass, replace
from typing import Literal

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.scores import Sets
from sisg_spark.model.copy import copy_tables
from sisg_spark.model.format import Manifest, now, write_manifest
from sisg_spark.model.root import Pointer, Root, Version
from sisg_spark.model.staging import delete_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.release.gate import Check, apply_gate
from sisg_spark.release.thresholds import Thresholds
from sisg_spark.release.versions import Writer, writing

_FIRST = "the root has no version yet to compare this one with"


@dataclass(frozen=True)
class Verdict:
    version: str
    previous: str | None  # the version that was current
    outcome: Literal["published", "unchanged", "passed", "refused"]  # a dry run only passes
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]


@dataclass(frozen=True)
class Publication:
    model: StoredModel
    root: Root
    sets: Sets
    thresholds: Thresholds
    force: bool

    def dry_run(self) -> Verdict:
        """Apply the gate, and change nothing."""
        self._check_root()
        return self._verdict(self.root.pointer())

    def publish(self) -> Verdict:
        """The gate runs under the lease, so concurrent publishes are compared in order."""
        self._check_root()
        with writing(self.root) as writer:
            verdict = self._verdict(writer.pointer)
            if verdict.outcome != "refused":
                self._store(writer)
            if verdict.outcome != "passed":
                return verdict
            self._point(writer, [check.name for check in verdict.failed])
        return replace(verdict, outcome="published")

    def _check_root(self) -> None:
        place, entry = self.root.location, self.root.location.stat()
        if not entry or self.root.pointer():
            return
        ours = {folder.name for folder in (self.root.versions, self.root.records, self.root.lease)}
        is_file = entry.size is not None
        if is_file or any(e.name not in ours and e.name[0] not in "._" for e in place.entries()):
            raise UsageError(f"{place} exists and is not a root. Publish to a new or empty folder.")

    def _verdict(self, pointer: Pointer | None) -> Verdict:
        version = self.model.manifest.version
        if not pointer:
            return Verdict(version, None, "passed", [Check("gate", None, _FIRST)])
        if pointer.current == version:
            return Verdict(version, version, "unchanged", [])
        checks = _history(self.model.manifest, pointer) + self._compare(pointer.current)
        verdict = Verdict(version, pointer.current, "passed", checks)
        return replace(verdict, outcome="refused") if verdict.failed and not self.force else verdict

    def _compare(self, version: str) -> list[Check]:
        try:
            current = StoredModel.checked(self.root.location, version)
        except UsageError as error:  # which --force must be able to replace
            return [Check("current version", False, str(error))]
        return apply_gate(current, self.model, self.sets, self.thresholds)

    def _store(self, writer: Writer) -> None:
        """Copy the model, unless a valid copy is there. So this also repairs a damaged version."""
        version = self.model.manifest.version
        folder = self.root.folder(version)
        with contextlib.suppress(UsageError):
            StoredModel.checked(folder, version)
            return
        writer.lease.check()
        delete_model(folder)
        write_manifest(folder, copy_tables(self.model, folder))
        StoredModel.checked(folder, version)

    def _point(self, writer: Writer, overridden: list[str]) -> None:
        manifest, history = self.model.manifest, writer.pointer.versions if writer.pointer else []
        others = [version for version in history if version.version != manifest.version]
        is_pinned = any(v.pinned for v in history if v.version == manifest.version)
        new = Version(manifest.version, manifest.run, manifest.run_time, now(), pinned=is_pinned)
        despite = f" by force, despite: {', '.join(overridden)}" if overridden else ""
        writer.commit(f"published{despite}", manifest.version, [*others, new])


def _history(manifest: Manifest, pointer: Pointer) -> list[Check]:
    """Aligning or compressing a rolled-back model again gives a new version, but not a new run."""
    bad = [version for version in pointer.versions if version.rolled_back]
    runs = {version.run for version in bad} - {pointer.find(pointer.current).run}
    names, checks = {version.version for version in bad}, []
    if manifest.run in runs or manifest.version in names:
        checks.append(Check("rollback", False, "this model was rolled back"))
    if (start := manifest.settings.get("update") or manifest.settings.get("warm_start")) in names:
        checks.append(Check("rollback", False, f"it started from {start}, which was rolled back"))
    ours, theirs = manifest.run_time, pointer.find(pointer.current).started
    if ours < theirs:
        finding = f"its run is older than the current version's: {ours} against {theirs}"
        checks.append(Check("age", False, finding))
    return checks
