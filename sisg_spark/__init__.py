"""Subword word vectors and text classifiers, trained on Spark and used anywhere.

The names in `__all__` and in `sisg_spark.ml` are public. All other modules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sisg_spark.installing import SPARK_LIBRARIES, require

if TYPE_CHECKING:
    from sisg_spark.errors import SisgError as SisgError
    from sisg_spark.errors import TransientError as TransientError
    from sisg_spark.errors import UsageError as UsageError
    from sisg_spark.lookup.classifier import Classifier as Classifier
    from sisg_spark.lookup.model import Model as Model
    from sisg_spark.lookup.model import load as load
    from sisg_spark.lookup.registration import register as register
    from sisg_spark.runs import train as train
    from sisg_spark.settings import Settings as Settings

_HOMES = {
    "Classifier": "lookup.classifier",
    "Model": "lookup.model",
    "Settings": "settings",
    "SisgError": "errors",
    "TransientError": "errors",
    "UsageError": "errors",
    "load": "lookup.model",
    "register": "lookup.registration",
    "train": "runs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `load` brings in neither Spark nor Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("register", "train"):
        require(f"{__name__}.{name}", *SPARK_LIBRARIES)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
