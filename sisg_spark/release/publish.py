"""Publishing a model: apply the gate, copy the model into the root, and then move the pointer."""

from dataclasses import dataclass, replace
from typing import Literal

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.scores import Sets
from sisg_spark.model import switch
from sisg_spark.model.copy import Copy
from sisg_spark.model.format import now
from sisg_spark.model.guards import check_place
from sisg_spark.model.root import Pointer, Root, Version
from sisg_spark.model.stored import StoredModel
from sisg_spark.release.alignment import find_anchors, is_aligned, rotated_copy
from sisg_spark.release.classifier_gate import apply_classifier_gate
from sisg_spark.release.gate import SINCE_FULL_TRAINING, Check, apply_gate, check_decay
from sisg_spark.release.thresholds import Thresholds
from sisg_spark.release.versions import full_training_of
from sisg_spark.release.writer import Writer, writing
from sisg_spark.storage.location import Location


@dataclass(frozen=True)
class Verdict:
    """What `sisg publish` reports. The fields are the keys of its JSON."""

    version: str
    previous: str | None  # the version that was current
    # "passed" means that the model may be published, and has not been yet, as in a dry run.
    outcome: Literal["published", "unchanged", "passed", "refused"]
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def skipped(self) -> list[Check]:
        return [check for check in self.checks if check.passed is None]


@dataclass(frozen=True, kw_only=True)
class Publication:
    """A request to make a model the current version of a root."""

    model: StoredModel  # the caller has verified its files
    root: Root
    sets: Sets
    thresholds: Thresholds
    force: bool
    align: bool

    def dry_run(self) -> Verdict:
        """Apply the gate, and change nothing."""
        self._check_root()
        verdict, _ = self._judge(self.root.pointer())
        return verdict

    def publish(self) -> Verdict:
        self._check_root()
        # The gate runs under the lease, so that concurrent publishes are compared in order.
        with writing(self.root) as writer:
            verdict, copy = self._judge(writer.pointer)
            if verdict.outcome == "refused":
                return verdict
            self._store(writer, copy, verdict.version)
            if verdict.outcome == "unchanged":
                return verdict
            self._make_current(writer, verdict)
        return replace(verdict, outcome="published")

    def _check_root(self) -> None:
        """Refuse a path that is neither a root nor free to become one."""
        location = self.root.location
        entry = location.stat()
        check_place(location, [])
        if entry is None or self.root.pointer():
            return
        is_file = entry.size is not None
        if is_file or self._has_foreign_entries():
            raise UsageError(
                f"{location} exists and is not a root. Publish to a new or empty folder."
            )

    def _has_foreign_entries(self) -> bool:
        """Look for anything but hidden files and what an interrupted first publish leaves."""
        own_names = {self.root.versions.name, self.root.records.name, self.root.lease.name}
        for entry in self.root.location.entries():
            is_hidden = entry.name.startswith((".", "_"))
            if not is_hidden and entry.name not in own_names:
                return True
        return False

    def _judge(self, pointer: Pointer | None) -> tuple[Verdict, Copy]:
        """Return the verdict, and the copy of the model that the root is to have."""
        is_classifier = bool(self.model.manifest.classifier)
        self.sets.check_suit(self.model.location, is_classifier=is_classifier)
        copy = Copy(self.model)
        if pointer is None:
            note = Check("gate", None, "the root has no version yet to compare this one with")
            return Verdict(copy.version(), previous=None, outcome="passed", checks=[note]), copy

        alignment_checks: list[Check] = []
        if copy.version() != pointer.current:
            copy, alignment_checks = self._aligned_copy(pointer)
        version = copy.version()
        if version == pointer.current:
            return Verdict(version, previous=version, outcome="unchanged", checks=[]), copy

        checks = [
            *self._check_rollbacks(pointer),
            *self._check_age(pointer),
            *self._compare_with(pointer.current),
            *self._compare_with_full_training(pointer),
            *alignment_checks,
        ]
        verdict = Verdict(version, previous=pointer.current, outcome="passed", checks=checks)
        if verdict.failed and not self.force:
            verdict = replace(verdict, outcome="refused")
        return verdict, copy

    def _aligned_copy(self, pointer: Pointer) -> tuple[Copy, list[Check]]:
        """Return a copy in the root's coordinates, or a plain copy and a check that says why."""
        plain_copy = Copy(self.model)
        if not self.align and not self.thresholds.require_aligned:
            return plain_copy, []
        target = self._alignment_target(pointer)
        # A classifier's labels mean the same in any coordinates.
        if target is None or target.manifest.classifier or self.model.manifest.classifier:
            return plain_copy, []

        target_is_this_model_rotated = target.manifest.aligned_from == self.model.manifest.version
        target_is_compressed = bool(target.manifest.levels)
        if self.align and target_is_this_model_rotated and not target_is_compressed:
            return Copy(target), []  # a second rotation could round to another version

        try:
            anchors = find_anchors(self.model, target)
            if is_aligned(self.model, target, anchors):
                return plain_copy, []
            if self.thresholds.require_aligned:
                finding = "it is in other coordinates, and require-aligned forbids rotating it"
                return plain_copy, [Check("alignment", False, finding)]
            rotated = rotated_copy(self.model, target, anchors)
        except UsageError as error:
            return plain_copy, [Check("alignment", False, str(error).rstrip("."))]
        return rotated, [Check("alignment", True, f"it is rotated onto {rotated.target}")]

    def _alignment_target(self, pointer: Pointer) -> StoredModel | None:
        """Return the current version or, if that is damaged, the one that it was aligned to."""
        current = _if_intact(self.root.location, pointer.current)
        if current is None and pointer.previous:
            return _if_intact(self.root.location, pointer.previous.version)
        return current

    def _compare_with(self, version: str) -> list[Check]:
        try:
            current = StoredModel.checked(self.root.location, version)
        except UsageError as error:
            # Damage is a failed check rather than an error, so that --force can replace it.
            return [Check("current version", False, str(error))]
        if current.manifest.classifier or self.model.manifest.classifier:
            return apply_classifier_gate(current, self.model, self.sets, self.thresholds)
        return apply_gate(current, self.model, self.sets, self.thresholds)

    def _compare_with_full_training(self, pointer: Pointer) -> list[Check]:
        manifest = self.model.manifest
        entry = full_training_of(manifest, pointer)
        if entry is None:
            return []
        is_first_update = entry.run == manifest.corpus.get("updated_run")
        if is_first_update and entry.version == pointer.current:
            return []  # the comparison with the current version has said it all
        try:
            full_training = StoredModel.checked(self.root.location, entry.version)
        except UsageError as error:
            return [Check(f"damage {SINCE_FULL_TRAINING}", False, str(error))]
        if full_training.manifest.last_full_training != manifest.last_full_training:
            return []  # the root has no version that this model descends from
        return check_decay(full_training, self.model, self.sets, self.thresholds)

    def _check_rollbacks(self, pointer: Pointer) -> list[Check]:
        """Refuse a model that was rolled back, or that was trained from one that was."""
        # Aligning or compressing a model gives it a new version but keeps its run, so both count.
        bad_runs = set()
        bad_versions = set()
        for version in pointer.versions:
            if version.rolled_back:
                bad_runs.add(version.run)
                bad_versions.add(version.version)
                if version.source:
                    bad_versions.add(version.source)
        bad_runs.discard(pointer.find(pointer.current).run)

        manifest = self.model.manifest
        checks = []
        if manifest.run in bad_runs or manifest.version in bad_versions:
            checks.append(Check("rollback", False, "this model was rolled back"))
        started_from = manifest.settings.get("update") or manifest.settings.get("warm_start")
        if started_from in bad_versions:
            finding = f"it started from {started_from}, which was rolled back"
            checks.append(Check("rollback", False, finding))
        return checks

    def _check_age(self, pointer: Pointer) -> list[Check]:
        started = self.model.manifest.run_time
        current_started = pointer.find(pointer.current).started
        if started >= current_started:
            return []
        finding = (
            f"its run is older than the current version's: {started} against {current_started}"
        )
        return [Check("age", False, finding)]

    def _store(self, writer: Writer, copy: Copy, version: str) -> None:
        """Write the copy, unless an intact one is there. This also repairs a damaged version."""
        if _if_intact(self.root.folder(version), version):
            return
        writer.lease.check()
        # The parent is made first, so that it is as readable as the root, even for a private model.
        self.root.versions.make_folder()
        folder = self.model.restricting(self.root.folder(version))
        tables = {file.table for file in copy.source.files_to_copy()}
        switch.mark(folder, tables)
        manifest = copy.write(folder)
        switch.commit(folder, manifest, writer.lease)
        switch.settle(folder, writer.lease)
        StoredModel.checked(folder, version)

    def _make_current(self, writer: Writer, verdict: Verdict) -> None:
        # A version that is published again moves to the end of the history, and keeps its pin.
        history = writer.pointer.versions if writer.pointer else []
        others = [entry for entry in history if entry.version != verdict.version]
        was_pinned = any(entry.pinned for entry in history if entry.version == verdict.version)

        manifest = self.model.manifest
        was_rotated = manifest.version != verdict.version
        new_entry = Version(
            version=verdict.version,
            run=manifest.run,
            started=manifest.run_time,
            published=now(),
            pinned=was_pinned,
            source=manifest.version if was_rotated else None,
        )

        change = "published"
        if verdict.failed:
            overridden = ", ".join(check.name for check in verdict.failed)
            change = f"published by force, despite: {overridden}"
        writer.commit(change, verdict.version, [*others, new_entry])


def _if_intact(location: Location, version: str) -> StoredModel | None:
    """Return a version, or None if it is absent or damaged."""
    try:
        return StoredModel.checked(location, version)
    except UsageError:
        return None
