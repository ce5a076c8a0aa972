"""This machine's folder for what can be made again: compiled kernels and unpacked models."""

import os
import tempfile
from pathlib import Path

from sisg_spark.errors import UsageError


def cache_folder(name: str) -> Path:
    """Return the folder `name` under SISG_CACHE_DIR, or else in this user's temporary files."""
    chosen = os.environ.get("SISG_CACHE_DIR")
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each a temporary folder
    root = Path(chosen or f"{tempfile.gettempdir()}/sisg-spark-{'cache' if user is None else user}")
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Compiled code is loaded from here, and anyone may create a name among temporary files.
        if not chosen and user not in (None, root.lstat().st_uid):
            raise PermissionError("it belongs to another user")
        (root / name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot use {root} as a cache ({error}). Set SISG_CACHE_DIR to a local folder."
        ) from error
    return root / name
