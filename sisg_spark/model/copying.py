"""Copying a model, checked on the way and whole on arrival."""

from dataclasses import replace

from sisg_spark.model.format import read_checked
from sisg_spark.model.model import open_checked
from sisg_spark.model.staging import new_model
from sisg_spark.storage import Location


def copy_model(model: Location, output: Location) -> None:
    model, manifest = open_checked(model)
    files = [file for file in manifest.files if (model / file.table).exists()]
    with new_model(output, overwrite=False) as stage:
        for stored in files:
            with (stage.folder / stored.path).create(durable=True) as file:
                file.write(read_checked(model, stored))
        stage.install(replace(manifest, files=files))
