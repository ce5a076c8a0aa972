"""Putting a finished model in place, so that a reader finds the old one or the new, whole."""

from concurrent.futures import ThreadPoolExecutor

from sisg_spark.errors import UsageError
from sisg_spark.model.format import MANIFEST, TABLES, Manifest, read_manifest, write_manifest
from sisg_spark.storage import Location


def check_output(output: Location, *, overwrite: bool) -> None:
    """Refuse an output that holds anything, unless that is a model and may be replaced."""
    entry = output.stat()
    names = {inner.name for inner in output.entries()} if entry and entry.size is None else set()
    if entry is None or (entry.size is None and not names):
        return
    if MANIFEST not in names or not names & set(TABLES):
        raise UsageError(
            f"The output {output} already exists and is not a model, so not even --overwrite "
            "replaces it. Choose another output, or remove it."
        )
    if not overwrite:
        raise UsageError(
            f"A model already exists at {output}. Choose another output, or add --overwrite."
        )


def open_stage(stage: Location) -> None:
    """Make an empty folder into which tasks can write a model's files."""
    stage.delete()
    for table in TABLES:
        (stage / table).make_folder()


def install(stage: Location, manifest: Manifest, output: Location) -> None:
    """Make the staged files that `manifest` lists the model at `output`.

    The new files join the old under their own names, and writing the manifest switches over.
    The staged manifest stays until the end, as the record from which `recover` tidies up.
    """
    _keep_only(stage, manifest)
    write_manifest(stage, manifest)
    if output.has_folders and not output.exists():
        stage.move(output)
        return
    try:
        for table in {file.table for file in manifest.files}:
            (output / table).make_folder()
        with ThreadPoolExecutor(16) as pool:  # an object store copies each file
            list(
                pool.map(lambda file: (stage / file.path).move(output / file.path), manifest.files)
            )
        write_manifest(output, manifest)
    finally:
        recover(stage, output)


def recover(stage: Location, output: Location) -> None:
    """Finish an installation that had switched over, or undo one that had not."""
    if (stage / MANIFEST).exists():
        staged = read_manifest(stage)
        if _is_installed(staged, output):
            _keep_only(output, staged)
        else:
            for file in staged.files:
                (output / file.path).delete()
            for table in TABLES:
                (output / table).delete_if_empty()
    stage.delete()


def installed_run(output: Location) -> str | None:
    """Return the run that wrote the model at `output`, if there is a readable one."""
    try:
        return read_manifest(output).run
    except UsageError:
        return None


def _is_installed(manifest: Manifest, output: Location) -> bool:
    try:
        return read_manifest(output).files == manifest.files
    except UsageError:
        return False


def _keep_only(model: Location, manifest: Manifest) -> None:
    """Remove what failed attempts and older models left: plain Parquet readers would read it."""
    listed = {file.path for file in manifest.files}
    for table in TABLES:
        for entry in (model / table).entries():
            if f"{table}/{entry.name}" not in listed:
                (model / table / entry.name).delete()
        if not manifest.table(table):
            (model / table).delete()
