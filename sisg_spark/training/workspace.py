"""The folder that a run works in, and its checkpoint.

It is OUTPUT.sisg-work/rounds/, or a folder of its own under --work-dir.

Tasks write under names of their own and return them. The driver then commits a round by writing
the checkpoint, so retried and speculative tasks are harmless, and nothing depends on a rename.

The encoded corpus can be decoded. So the folder is private, and stays only while a resume needs it.
"""

import contextlib
import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterator
from functools import partial

from sisg_spark.errors import DamagedFileError, UsageError
from sisg_spark.executors import Executors
from sisg_spark.model.staging import WORK_SUFFIX, StagingArea, unwritable
from sisg_spark.ragged import deal
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import UNIQUE, Location, unique
from sisg_spark.storage.parallel import for_each_in_parallel
from sisg_spark.storage.records import DamagedRecordError
from sisg_spark.training.checkpoint import Checkpoint, State
from sisg_spark.training.checkpoint_file import (
    PlainCheckpoint,
    Saved,
    read_checkpoint,
    write_checkpoint,
)
from sisg_spark.training.segments import verify

log = logging.getLogger(__name__)
KEPT_DAYS = 7  # for which an interrupted run waits to be resumed
_ROUNDS = "rounds"
_CHECKPOINT = "checkpoint.json"
_OURS = re.compile(
    rf"{re.escape(_CHECKPOINT)}|(corpus|start|round-\d+)-{UNIQUE}"
    rf"(/([a-z0-9-]+-{UNIQUE}(\.npz)?|(progress|stop)-\d+|json-{UNIQUE}/.+))?"
)


class Workspace:
    def __init__(self, output: Location, work_dir: Location | None) -> None:
        if work_dir and output.contains(work_dir):
            raise UsageError(f"The work folder must not be inside the output, {output}.")
        self.staging = StagingArea(output)
        self.folder = self.staging.beside / _ROUNDS
        if work_dir:  # it may hold other things, and other runs
            tag = hashlib.sha256(str(output).encode()).hexdigest()[:8]
            self.folder = work_dir / f"{output.name}-{tag}{WORK_SUFFIX}"
        self._lease = self.staging.lease
        self._neighbourhood = work_dir or self.staging.beside.parent

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lease, and afterwards keep only what a resume needs."""
        with self.staging.held():
            try:
                is_parent_new = not self.folder.parent.exists()
                self.folder = self.folder.make_private_folder()
            except OSError as error:
                raise unwritable(self.folder, error) from None
            self._delete_expired()
            try:
                yield
            finally:
                with contextlib.suppress(OSError, UsageError):  # the next run cleans up the rest
                    if self._lease.held:
                        self._keep_for_a_resume()
                        if is_parent_new:
                            self.folder.parent.delete_if_empty()

    def described(self) -> str:
        """Say where the text lies, in case the run is killed before it can say so itself."""
        until = f"{self.folder}, which holds the encoded text until the run has finished."
        return " ".join(filter(None, [until, self.folder.deleted_files_are_kept()]))

    def new_folder(self, kind: str) -> str:
        name = f"{kind}-{unique()}"
        (self.folder / name).make_folder()
        return name

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make `checkpoint` the point to resume from, and delete all that it does not name."""
        self._lease.check()
        write_checkpoint(self.folder / _CHECKPOINT, checkpoint)
        self._clean_up(checkpoint)

    def delete_weights(self, state: State) -> None:
        """Delete the files of a merge that no checkpoint names."""
        names = {file.name for file in state.inputs + state.outputs}
        files = [self.folder / state.folder / name for name in names]
        for_each_in_parallel(Location.delete, files)

    def discard(self) -> None:
        self._lease.check()
        (self.folder / _CHECKPOINT).delete()
        self._clean_up(None)

    def checkpoint(self) -> Saved | None:
        """Return the last commit, if it can be read. Its files have yet to be verified."""
        checkpoint = self._read()
        if checkpoint is None and (self.folder / _CHECKPOINT).exists():
            log.warning(f"The checkpoint in {self.folder} is damaged. Starting over.")
        return checkpoint

    def is_complete(self, checkpoint: Saved, executors: Executors) -> bool:
        """Have the executors read every file that a resumed run will need."""
        checks = list(_files(self.folder, checkpoint).values())
        faults = executors.map("check the checkpoint", _first_fault, deal(checks, executors.slots))
        fault = next(filter(None, faults), None)
        if fault:
            log.warning(f"The checkpoint is damaged ({fault}). Starting over.")
        return not fault

    def _keep_for_a_resume(self) -> None:
        checkpoint = self._read()
        self._clean_up(checkpoint)
        if checkpoint:
            log.warning(
                f"The encoded text stays in {self.folder}, so that the same command can resume. "
                f"You may delete that folder. After {KEPT_DAYS} days, the next run beside it does."
            )

    def _delete_expired(self) -> None:
        """Delete what other runs left here, if nothing has been written to it for `KEPT_DAYS`."""
        entries = []
        with contextlib.suppress(OSError, UsageError):
            entries = self._neighbourhood.entries()
        for entry in entries:
            if entry.size is None and entry.name.endswith(WORK_SUFFIX):
                with contextlib.suppress(OSError, UsageError):  # as when it is another user's
                    self._delete_if_expired(self._neighbourhood / entry.name)

    def _delete_if_expired(self, other: Location) -> None:
        if other.contains(self.folder):
            return
        entries = other.entries(recursive=True)
        written = [entry.modified_ns / 1e9 for entry in entries if entry.size is not None]
        if not written or time.time() - max(written) < KEPT_DAYS * 86_400:
            return
        for folder in (other / _ROUNDS, other):
            folder.delete_matching(_OURS)
        log.info(f"Deleted what a run left in {other} over {KEPT_DAYS} days ago.")

    def _read(self) -> Saved | None:
        with contextlib.suppress(FileNotFoundError, DamagedRecordError):
            return read_checkpoint(self.folder / _CHECKPOINT)
        return None

    def _clean_up(self, checkpoint: Saved | None) -> None:
        keep = {_CHECKPOINT, *_files(self.folder, checkpoint)} if checkpoint else set()
        try:
            self.folder.delete_matching(_OURS, keep)
        except OSError as error:  # as when a speculative task still writes; the next commit retries
            log.warning(f"Could not clean up {self.folder}: {error}")


def _files(folder: Location, checkpoint: Saved) -> dict[str, Callable[[], object]]:
    """Return every file that a checkpoint needs, with a function that checks it."""
    run = checkpoint.run
    corpus = folder / run.corpus_folder
    checks: dict[str, Callable[[], object]] = {}
    for part in run.training.parts + run.held_out.parts:
        checks[f"{corpus.name}/{part.file}"] = partial(part.verify, corpus)

    array_files = [run.vocabulary.words.file, *(part.file for part in run.vocabulary.ngram_parts)]
    array_files += run.token_tables.values()
    if isinstance(checkpoint, PlainCheckpoint):  # whose weights have no checksums
        for name, size in checkpoint.least_sizes.items():
            checks[name] = partial((folder / name).read, size - 1, 1)
    else:
        derived, state = checkpoint.weights
        if derived.held_out_examples:
            array_files.append(derived.held_out_examples)
        for file in derived.index:
            checks[f"{corpus.name}/{file.name}"] = partial(verify, corpus, file)
        for file in state.inputs + state.outputs:
            checks[f"{state.folder}/{file.name}"] = partial(verify, folder / state.folder, file)
    for name in array_files:
        checks[f"{corpus.name}/{name}"] = ArrayFile(corpus / name).verify
    return checks


def _first_fault(checks: list[Callable[[], object]]) -> str | None:
    try:
        for check in checks:
            check()
    except (DamagedFileError, FileNotFoundError) as error:
        return str(error)
    return None
