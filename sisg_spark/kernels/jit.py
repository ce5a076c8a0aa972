"""The one place that says how kernels are compiled and where the machine code is kept."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any, TypeVar, cast

import numba

from sisg_spark.errors import UsageError
from sisg_spark.storage.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: NaN must survive to be noticed, and sums keep one order so that runs repeat.
# No reference counting (_nrt): kernels allocate nothing, and its atomic operations are slow.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def step(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on this machine if that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    config: Any = numba.config
    users_choice = config.CACHE_DIR
    with contextlib.suppress(UsageError, RuntimeError):  # no cache only means compiling each time
        config.CACHE_DIR = str(cache_folder(f"kernels/{_source_version()}"))
        compiled.enable_caching()
    config.CACHE_DIR = users_choice
    return cast(Function, compiled)


@cache
def _source_version() -> str:
    """Hash this package: Numba notices a change to a kernel's own file, but not to a helper's."""
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    source = b"".join(file.read_bytes() for file in files if file.name.endswith(".py"))
    return hashlib.sha256(source).hexdigest()[:16]
