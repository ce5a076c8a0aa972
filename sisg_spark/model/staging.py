"""Putting a finished model in place, so that a reader finds the old one or the new, never a mix.

OUTPUT.sisg-work/lease/     which process may write
OUTPUT.sisg-work/model/     the model while it is written
"""

import contextlib
import errno
from collections.abc import Iterator

from sisg_spark.errors import SisgError, TransientError, UsageError, is_final
from sisg_spark.model.format import (
    FILE_NAME,
    MANIFEST,
    MODEL_NAMES,
    TABLES,
    Manifest,
    read_manifest,
    write_manifest,
)
from sisg_spark.model.root import Root
from sisg_spark.storage.lease import Lease
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import in_parallel


class StagingArea:
    """The lease on one output, and a folder in which to prepare the model."""

    def __init__(self, output: Location) -> None:
        if not output.name:
            raise UsageError(f"The output must be a folder of its own, not the root {output}.")
        if root := Root.around(output):
            raise UsageError(
                f"{root.location} is a root, whose versions never change. Write the model "
                "elsewhere, and use sisg publish."
            )
        self.output = output
        self.beside = output.parent / f"{output.name}.sisg-work"
        self.folder = self.beside / "model"
        self.lease = Lease(self.beside / "lease", output)
        self._overwrite = False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        try:
            self.lease.acquire()
        except OSError as error:
            raise unwritable(self.beside, error) from None
        try:
            self._recover()
            yield
        finally:
            try:
                with contextlib.suppress(OSError, UsageError):  # the next run cleans up the rest
                    if self.lease.held:
                        self._recover()
            finally:
                self.lease.release()
                self.beside.delete_if_empty()

    def check_output(self, *, overwrite: bool) -> None:
        """Refuse an output that holds anything, unless that is a model and may be replaced."""
        self._overwrite = overwrite
        output, entry = self.output, self.output.stat()
        is_folder = entry is not None and entry.size is None
        names = {inner.name for inner in output.entries()} if is_folder else set()
        if entry is None or (is_folder and not names):
            return
        if Root(output).pointer():
            raise UsageError(f"{output} is a root. Write elsewhere, and use sisg publish.")
        if not self._holds_a_model(names):
            raise UsageError(
                f"The output {output} already exists and is not a model, so not even --overwrite "
                "replaces it. Choose another output, or remove it."
            )
        if not overwrite:
            raise UsageError(
                f"A model already exists at {output}. Choose another output, or add --overwrite."
            )

    def _holds_a_model(self, names: set[str]) -> bool:
        """Whether the output is ours. Its manifest may be damaged: retraining fixes that."""
        tables = names & set(TABLES)
        inner = [f"{t}/{entry.name}" for t in tables for entry in (self.output / t).entries()]
        return MANIFEST in names and any(map(FILE_NAME.fullmatch, inner))

    def installed(self) -> Manifest | None:
        """Return the manifest at the output, if there is a readable one."""
        with contextlib.suppress(UsageError):
            return read_manifest(self.output)
        return None

    def clear(self) -> None:
        """Make the folder ready for a model's files."""
        self.lease.check()
        delete_model(self.folder)
        for table in TABLES:
            (self.folder / table).make_folder()

    def install(self, manifest: Manifest) -> None:
        """Make the staged files that `manifest` lists the model at the output.

        The new files join the old under their own names, and writing the manifest switches over.
        The staged manifest stays until the end, as the record from which `_recover` cleans up.
        """
        staging, output = self.folder, self.output
        self.lease.check()
        self.check_output(overwrite=self._overwrite)  # much time may have passed
        if not _has_all(staging, manifest):
            raise TransientError(f"Files are missing in {staging}. Run the same command again.")
        _keep_only(staging, manifest)
        write_manifest(staging, manifest)
        if output.has_folders and not output.exists():
            staging.move(output)
            _keep_only(output, manifest)  # a speculative task may have written at the last moment
            return
        for table in {file.table for file in manifest.files}:
            (output / table).make_folder()
        # An object store copies each file.
        list(in_parallel(lambda f: (staging / f.path).move(output / f.path), manifest.files))
        if not _has_all(output, manifest):
            raise TransientError(f"Files are missing in {output}. Run the same command again.")
        write_manifest(output, manifest)
        self._recover()

    def _recover(self) -> None:
        """Finish an installation that had switched over, or undo one that had not."""
        if (self.folder / MANIFEST).exists():
            staged, installed = read_manifest(self.folder), self.installed()
            if not (self.output / MANIFEST).exists() and _has_all(self.output, staged):
                write_manifest(self.output, installed := staged)
            if installed and installed.files == staged.files:
                _keep_only(self.output, staged)
            else:
                for file in staged.files:
                    (self.output / file.path).delete()
                for table in TABLES:
                    (self.output / table).delete_if_empty()
        delete_model(self.folder)


@contextlib.contextmanager
def new_model(output: Location, *, overwrite: bool) -> Iterator[StagingArea]:
    """Yield an empty staging area for a model that this one process writes and installs."""
    staging = StagingArea(output)
    with staging.held():
        staging.check_output(overwrite=overwrite)
        staging.clear()
        yield staging


def delete_model(folder: Location) -> None:
    """Delete a model's own files. Anything else in its folder stays."""
    (folder / MANIFEST).delete()  # first, as it promises the others
    folder.delete_matching(MODEL_NAMES)


def unwritable(folder: Location, error: OSError) -> SisgError:
    if is_final(error) or (folder.is_local and error.errno != errno.ENOSPC):
        return UsageError(f"Cannot write to {folder}: {error}. Choose another place.")
    return TransientError(f"Cannot write to {folder}: {error}")


def _has_all(model: Location, manifest: Manifest) -> bool:
    sizes = {entry.name: entry.size for entry in model.entries(recursive=True)}
    return all(sizes.get(file.path) == file.size for file in manifest.files)


def _keep_only(model: Location, manifest: Manifest) -> None:
    """Remove what failed attempts and older models left: plain Parquet readers would read it."""
    model.delete_matching(MODEL_NAMES, keep={MANIFEST, *(file.path for file in manifest.files)})
