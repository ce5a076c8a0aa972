"""Subword word vectors, trained on Spark and looked up anywhere.

The names in `__all__` and in `sisg_spark.ml` are public. All other modules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sisg_spark.errors import SisgError, TransientError, UsageError
    from sisg_spark.lookup.model import Model, load
    from sisg_spark.settings import Settings
    from sisg_spark.spark.functions import register
    from sisg_spark.spark.training import train

__all__ = [
    "Model",
    "Settings",
    "SisgError",
    "TransientError",
    "UsageError",
    "load",
    "register",
    "train",
]

_HOMES = {
    "Model": "lookup.model",
    "Settings": "settings",
    "SisgError": "errors",
    "TransientError": "errors",
    "UsageError": "errors",
    "load": "lookup.model",
    "register": "spark.functions",
    "train": "spark.training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `load` brings in neither Spark nor Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
