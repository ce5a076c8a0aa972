"""The folder that a run works in, and its checkpoint.

It is OUTPUT.sisg-work/rounds/, or a folder of its own under --work-dir.

Tasks write under names of their own and return them. The driver then commits a round by writing
the checkpoint, so retried and speculative tasks are harmless, and nothing depends on a rename.
"""

import contextlib
import hashlib
import logging
from collections.abc import Iterator

from sisg_spark.errors import UsageError
from sisg_spark.model.staging import StagingArea, unwritable
from sisg_spark.rounds import shard_file
from sisg_spark.rounds.checkpoint import Checkpoint
from sisg_spark.storage.location import Location, unique
from sisg_spark.storage.records import DamagedRecordError, read_versioned, write_versioned

log = logging.getLogger(__name__)
CHECKPOINT_VERSION = 1
_CHECKPOINT = "checkpoint.json"


class Workspace:
    def __init__(self, output: Location, work_dir: Location | None) -> None:
        if work_dir and output.contains(work_dir):
            raise UsageError(f"The work folder must not be inside the output, {output}.")
        self.staging = StagingArea(output)
        self.folder = self.staging.beside / "rounds"
        if work_dir:  # it may hold other things, and other runs
            tag = hashlib.sha256(str(output).encode()).hexdigest()[:8]
            self.folder = work_dir / f"{output.name}-{tag}.sisg-work"
        self._lease = self.staging.lease

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lease, and afterwards keep only what a resume needs."""
        with self.staging.held():
            try:
                self.folder.make_folder()
            except OSError as error:
                raise unwritable(self.folder, error) from None
            try:
                yield
            finally:
                with contextlib.suppress(OSError, UsageError):  # the next run cleans up the rest
                    if self._lease.held:
                        self._clean_up(self._read())
                        self.folder.delete_if_empty()
                        self.folder.parent.delete_if_empty()

    def new_folder(self, kind: str) -> str:
        name = f"{kind}-{unique()}"
        (self.folder / name).make_folder()
        return name

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make `checkpoint` the point to resume from, and delete all that it does not name."""
        self._lease.check()
        write_versioned(self.folder / _CHECKPOINT, CHECKPOINT_VERSION, checkpoint)
        self._clean_up(checkpoint)

    def discard(self) -> None:
        self._lease.check()
        (self.folder / _CHECKPOINT).delete()
        self._clean_up(None)

    def checkpoint(self) -> Checkpoint | None:
        """Return the last commit, if it and its files are complete."""
        checkpoint = self._read()
        if checkpoint is None and not (self.folder / _CHECKPOINT).exists():
            return None
        if checkpoint is None or not self._is_complete(checkpoint):
            log.warning(f"The checkpoint in {self.folder} is damaged. Starting over.")
            return None
        return checkpoint

    def _read(self) -> Checkpoint | None:
        with contextlib.suppress(FileNotFoundError, DamagedRecordError):
            return read_versioned(self.folder / _CHECKPOINT, Checkpoint, CHECKPOINT_VERSION)[0]
        return None

    def _is_complete(self, checkpoint: Checkpoint) -> bool:
        present = {entry.name: entry.size for entry in self.folder.entries(recursive=True)}
        return all((present.get(name) or -1) >= size for name, size in _files(checkpoint).items())

    def _clean_up(self, checkpoint: Checkpoint | None) -> None:
        try:
            self._delete_all_but(checkpoint)
        except OSError as error:  # as when a speculative task still writes; the next commit retries
            log.warning(f"Could not clean up {self.folder}: {error}")

    def _delete_all_but(self, checkpoint: Checkpoint | None) -> None:
        keep = {_CHECKPOINT, *_files(checkpoint)} if checkpoint else set()
        folders = {name.partition("/")[0] for name in keep}
        for entry in self.folder.entries():
            if entry.name not in folders:
                (self.folder / entry.name).delete()
            elif entry.size is None:
                for inner in (self.folder / entry.name).entries():
                    if f"{entry.name}/{inner.name}" not in keep:
                        (self.folder / entry.name / inner.name).delete()


def _files(checkpoint: Checkpoint) -> dict[str, int]:
    """Return every file that a checkpoint needs, with its minimum size."""
    run, derived, state = checkpoint.run, checkpoint.derived, checkpoint.state
    arrays = [run.vocabulary.words.file, derived.word_rows, derived.held_out_examples]
    arrays += [part.file for part in run.vocabulary.ngram_parts]
    corpus = {name: 1 for name in arrays if name}
    corpus |= run.training.files | run.held_out.files
    files = {f"{run.corpus_folder}/{name}": size for name, size in corpus.items()}
    for name, shard in zip(state.files, run.plan.shards, strict=True):
        files[f"{state.folder}/{name}"] = shard_file.weight_bytes(shard, run.size.dim)
    return files
