"""Copying a model, checked on the way and whole on arrival."""

from dataclasses import replace

from sisg_spark.model.format import Manifest, StoredFile, read_checked
from sisg_spark.model.staging import new_model
from sisg_spark.model.stored import Stored
from sisg_spark.storage import Location


def copy_model(model: Location, output: Location) -> None:
    source = Stored.at(model)
    with new_model(output, overwrite=False) as stage:
        stage.install(copy_tables(source, stage.folder))


def copy_tables(model: Stored, folder: Location) -> Manifest:
    """Copy every table that is there, and return the manifest that the copy is to have."""
    files = [copy_file(model, file, folder) for file in model.present_files()]
    return replace(model.manifest, files=files)


def copy_file(model: Stored, stored: StoredFile, folder: Location) -> StoredFile:
    content = read_checked(model.location, stored)
    (folder / stored.table).make_folder()
    with (folder / stored.path).create(durable=True) as file:
        file.write(content)
    return stored
