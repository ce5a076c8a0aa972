"""What spark-submit ships to machines that have only Python and Spark.

The libraries are copied from this environment, so the executors need its Python version and kind
of machine. The launcher checks that, where a mismatch would otherwise be a puzzling ImportError.

Conda's packages link to libraries outside site-packages, by relative paths. So a conda environment
goes whole, with its own Python.
"""

import io
import platform
import re
import sys
import tarfile
from collections.abc import Iterator
from importlib import metadata, resources
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from packaging.requirements import Requirement

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location, check_new_file

ARCHIVE, JOB = "sisg.tar.gz", "train.py"
_LIBRARIES = (  # Spark brings pyspark
    *("filelock", "mwparserfromhell", "numba", "numpy", "pandas", "pyarrow"),
    *("botocore", "hdfs-native", "obstore", "sqlglot"),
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
here=$(cd "$(dirname "$0")" && pwd)
export PYTHONPATH="$here/lib${{PYTHONPATH:+:$PYTHONPATH}}"
"""
_MACHINES_PYTHON = """python=${{SISG_PYTHON:-python{version}}}
if ! command -v "$python" >/dev/null; then
  echo "Error: sisg-spark was packed for Python {version}, and there is no $python here." >&2
  echo "Pack it with this machine's version, or name the program in SISG_PYTHON." >&2
  exit 2
fi
exec "$python" "$@"
"""
_CONDAS_PYTHON = 'exec "$here/conda/bin/python{version}" -s "$@"\n'
# Conda's downloads and other environments, what only a compiler reads, and Spark.
_LEFT_OUT = re.compile(r"conda/(pkgs|envs|conda-bld|include|.*\.a|.*/site-packages/pyspark)")


def pack(folder: Location, *, overwrite: bool) -> None:
    """Write the archive, and the job for those who have no checkout."""
    for name in (ARCHIVE, JOB):
        check_new_file(folder / name, overwrite=overwrite)
    libraries, base = _with_requirements(_LIBRARIES), Path(sys.base_prefix).resolve()
    in_conda = [library for library in libraries if _is_in_conda(library, base)]
    script = _LAUNCHER + (_CONDAS_PYTHON if in_conda else _MACHINES_PYTHON)
    files = dict(_files([library for library in libraries if library not in in_conda]))
    files |= dict(_compiled(files))
    launcher = script.format(
        machine=f"{platform.system()} {platform.machine()}",
        version=f"{sys.version_info.major}.{sys.version_info.minor}",
    ).encode()
    entry = tarfile.TarInfo("python")
    entry.size, entry.mode = len(launcher), 0o755
    with (
        (folder / ARCHIVE).replacing() as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive,
    ):
        archive.addfile(entry, io.BytesIO(launcher))
        for name, path in sorted(files.items()):
            archive.add(path.resolve(), f"lib/{name}")
        if in_conda:
            archive.add(base, "conda", filter=lambda e: None if _LEFT_OUT.fullmatch(e.name) else e)
    (folder / JOB).write(_JOB.encode())


def _is_in_conda(library: metadata.Distribution, base: Path) -> bool:
    place = Path(str(library.locate_file(""))).resolve()
    # Not merely below it: a virtual environment may be kept among conda's own.
    return (base / "conda-meta").is_dir() and place.is_relative_to(base / "lib")


def _files(libraries: list[metadata.Distribution]) -> Iterator[tuple[str, Path]]:
    package = Path(str(resources.files("sisg_spark")))
    for path in package.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            yield str(path.relative_to(package.parent)), path
    # Spark 3.5 imports this. From Python 3.12 it comes from a start-up hook of setuptools.
    if sys.version_info >= (3, 12) and (spec := find_spec("distutils")):
        yield "distutils/version.py", Path(str(spec.origin)).with_name("version.py")
    for distribution in libraries:
        if distribution.files is None:
            raise UsageError(f"{distribution.name} does not list its files. Install it with pip.")
        for file in distribution.files:
            path = Path(str(distribution.locate_file(file)))
            if not {"..", "tests"} & {*file.parts} and path.is_file():
                yield str(file), path


def _compiled(files: dict[str, Path]) -> Iterator[tuple[str, Path]]:
    """Only pip lists a library's bytecode. Without it, each executor would compile for seconds."""
    for name, path in files.items():
        if name.endswith(".py") and (cached := Path(cache_from_source(str(path)))).is_file():
            yield str(Path(name).parent / "__pycache__" / cached.name), cached


def _with_requirements(names: tuple[str, ...]) -> list[metadata.Distribution]:
    found, waiting = {}, list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            try:
                found[name] = metadata.distribution(name)
            except metadata.PackageNotFoundError:
                raise UsageError(f"Executors need {name}. Install it here, to pack it.") from None
            required = map(Requirement, found[name].requires or [])
            waiting += [
                r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})
            ]
    return list(found.values())
