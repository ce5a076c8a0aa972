"""The one place that says how kernels are compiled and where the machine code is kept."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from sisg_spark.errors import UsageError
from sisg_spark.storage.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: NaN must survive to be noticed, and sums keep one order so that runs repeat.
# No reference counting (_nrt): kernels allocate nothing, and its atomic operations are slow.
# No wrappers that nothing calls: unpacking the arguments takes as long to compile as the work.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def step(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python cannot."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on this machine if that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    config: Any = numba.config
    users_choice, code = config.CACHE_DIR, function.__code__
    with contextlib.suppress(UsageError, OSError, RuntimeError):  # then it is compiled each time
        folder = code_folder()
        # Numba files machine code under its source's path and time, which differ in every
        # container, and for a zip it writes to the home folder. So it is shown a stand-in.
        stand_in = folder / Path(code.co_filename).name
        stand_in.open("a").close()  # unlike touch, this keeps the time
        config.CACHE_DIR, function.__code__ = str(folder), code.replace(co_filename=str(stand_in))
        compiled.enable_caching()
    config.CACHE_DIR, function.__code__ = users_choice, code
    return cast(Function, compiled)


def code_folder() -> Path:
    return cache_folder(f"kernels/{_version()}")


def has_avx512() -> bool:
    """Whether the code is for 32 registers of 16 floats. NUMBA_CPU_FEATURES may say otherwise."""
    config: Any = numba.config
    features = config.CPU_FEATURES
    return "+avx512f" in (get_host_cpu_features().flatten() if features is None else features)


@cache
def _version() -> str:
    """Name what the machine code depends on. Numba itself checks the CPU's features too."""
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    source = b"".join(file.read_bytes() for file in files if file.name.endswith(".py"))
    return f"{hashlib.sha256(source).hexdigest()[:16]}-{numba.__version__}-{get_host_cpu_name()}"
