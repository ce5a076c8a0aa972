"""What spark-submit ships to machines that have only Python and Spark.

The libraries are copied from this environment, so the executors need its Python version and kind
of machine. The launcher checks that, where a mismatch would otherwise be a puzzling ImportError.
"""

import io
import platform
import sys
import tarfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from packaging.requirements import Requirement

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location, check_new_file

ARCHIVE, JOB = "sisg.tar.gz", "train.py"
_LIBRARIES = (  # Spark brings pyspark
    *("filelock", "mwparserfromhell", "numba", "numpy", "pandas", "pyarrow"),
    *("botocore", "hdfs-native", "obstore"),
)
_JOB = """import sys

from sisg_spark.cli.main import main

sys.exit(main(["train", *sys.argv[1:]]))
"""
_LAUNCHER = """#!/bin/sh
if [ "$(uname -sm)" != "{machine}" ]; then
  echo "Error: sisg-spark was packed on {machine}, and this is $(uname -sm)." >&2
  exit 2
fi
python=${{SISG_PYTHON:-python{version}}}
if ! command -v "$python" >/dev/null; then
  echo "Error: sisg-spark was packed for Python {version}, and there is no $python here." >&2
  echo "Pack it with this machine's version, or name the program in SISG_PYTHON." >&2
  exit 2
fi
PYTHONPATH="$(cd "$(dirname "$0")" && pwd)/lib${{PYTHONPATH:+:$PYTHONPATH}}" exec "$python" "$@"
"""


def pack(folder: Location, *, overwrite: bool) -> None:
    """Write the archive, and the job for those who have no checkout."""
    for name in (ARCHIVE, JOB):
        check_new_file(folder / name, overwrite=overwrite)
    launcher = _LAUNCHER.format(
        machine=f"{platform.system()} {platform.machine()}",
        version=f"{sys.version_info.major}.{sys.version_info.minor}",
    ).encode()
    entry = tarfile.TarInfo("python")
    entry.size, entry.mode = len(launcher), 0o755
    with (
        (folder / ARCHIVE).replacing() as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive,
    ):
        archive.addfile(entry, io.BytesIO(launcher))
        for name, path in sorted(dict(_files()).items()):
            archive.add(path, f"lib/{name}")
    (folder / JOB).write(_JOB.encode())


def _files() -> Iterator[tuple[str, Path]]:
    package = Path(str(resources.files("sisg_spark")))
    for path in package.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            yield str(path.relative_to(package.parent)), path
    for distribution in _with_requirements(_LIBRARIES):
        if distribution.files is None:
            raise UsageError(f"{distribution.name} does not list its files. Install it with pip.")
        for file in distribution.files:
            path = Path(str(distribution.locate_file(file)))
            if not {"..", "tests"} & {*file.parts} and path.is_file():
                yield str(file), path


def _with_requirements(names: tuple[str, ...]) -> list[metadata.Distribution]:
    found, waiting = {}, list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = metadata.distribution(name)
            required = map(Requirement, found[name].requires or [])
            waiting += [
                r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})
            ]
    return list(found.values())
