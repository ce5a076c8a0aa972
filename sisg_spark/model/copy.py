"""Copying a model, with checksums verified, and installed atomically."""

from dataclasses import replace

from sisg_spark.model.format import Manifest, StoredFile, read_checked
from sisg_spark.model.staging import new_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import FILES, in_parallel


def copy_model(model: Location, output: Location) -> None:
    source = StoredModel.at(model)
    with new_model(output, overwrite=False) as staging:
        staging.install(copy_tables(source, staging.folder))


def copy_tables(model: StoredModel, folder: Location) -> Manifest:
    """Copy every table that is there, and return the manifest that the copy is to have."""
    files = list(
        in_parallel(lambda file: copy_file(model, file, folder), model.present_files(), FILES)
    )
    return replace(model.manifest, files=files)


def copy_file(model: StoredModel, stored: StoredFile, folder: Location) -> StoredFile:
    content = read_checked(model.location, stored)
    (folder / stored.table).make_folder()
    with (folder / stored.path).create(durable=True) as file:
        file.write(content)
    return stored
