"""The ways to spell a path, and the store that each scheme means."""

import os
import posixpath
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from sisg_spark.errors import UsageError
from sisg_spark.installing import require
from sisg_spark.storage.clouds.azure import AZURE
from sisg_spark.storage.clouds.gcs import GCS
from sisg_spark.storage.clouds.s3 import S3
from sisg_spark.storage.hdfs import HDFS
from sisg_spark.storage.local import LocalStore
from sisg_spark.storage.site_conf import site_conf
from sisg_spark.storage.store import Conf, Options, Store, StoreKind

KINDS = [S3, GCS, AZURE, HDFS]

Pairs = tuple[tuple[str, str], ...]  # A store's options, in a form that can be hashed.

# One letter is a drive on Windows. JDBC's schemes have several parts.
_SCHEME = r"(?:jdbc:)?[A-Za-z][A-Za-z0-9+.-]+"
_URI = re.compile(rf"(?P<scheme>{_SCHEME}):(?://(?P<authority>[^/]*)|(?=/))(?P<path>.*)", re.DOTALL)
_PASSWORD = re.compile(r"://[^/:@\[]*:(?!\d+(/|$)).*@")  # Digits alone after the colon are a port.
_SIGNATURE = re.compile(r"\?(.*&)?(sig|(x-amz-|x-goog-)?signature)=", re.IGNORECASE)
# pyarrow takes these as options. Here they would silently become part of a file's name.
_CLIENT_OPTION = re.compile(r"\?(?:.*&)?(endpoint_override|region|scheme)=")


class ParsedPath(NamedTuple):
    store: str  # Such as "s3://bucket". It is empty for the local disk.
    path: str
    options: Pairs = ()


def has_scheme(text: str) -> bool:
    return bool(_URI.fullmatch(text))


def parse(text: str, conf: Conf) -> ParsedPath:
    """Find the store that a path names, and read that store's options from Hadoop's settings."""
    if not text:
        raise UsageError("A path is empty.")
    uri = _URI.fullmatch(text)
    if not uri:
        return _local_path(text)
    scheme = uri["scheme"].lower()
    authority = uri["authority"] or ""
    if scheme == "file":
        return _file_uri(authority, uri["path"])
    if _PASSWORD.match(text, len(scheme)) or _SIGNATURE.search(text):
        raise UsageError(
            f"A path that starts with {scheme}:// holds a password or a signature, which would "
            "show in logs. Give the path without it, and the credentials in Hadoop's settings."
        )
    if scheme == "dbfs":
        return _databricks_path(authority + uri["path"])
    return _remote_path(uri, conf)


def kind_of(store: str) -> StoreKind | None:
    """Return the kind of a store such as "s3://bucket". The local disk has none."""
    return _kind_with_scheme(store.partition("://")[0])


def identify(store: str, options: Pairs) -> str:
    """Return a name that all the spellings of one store share."""
    kind = kind_of(store)
    return kind.identify(_authority(store), dict(options)) if kind else store


def without_secrets(store: str, options: Pairs) -> Pairs:
    kind = kind_of(store)
    secret_options = kind.secret_options if kind else ()
    return tuple((name, value) for name, value in options if name not in secret_options)


def connect(store: str, options: Pairs) -> Store:
    # The process id is part of the cache's key, since a connection does not survive a fork.
    return _cached_connection(store, options, os.getpid())


@lru_cache(maxsize=32)
def _cached_connection(store: str, pairs: Pairs, _process: int) -> Store:
    if not store:
        return LocalStore()
    kind = kind_of(store)
    if not kind:
        raise _unknown_scheme(store.partition("://")[0])
    require(f"Opening {store}", *kind.libraries)
    options = dict(pairs)
    if not kind.secrets_in(options):  # As after `without_secrets`.
        options |= _secrets_of_this_machine(kind, _authority(store), options.get("endpoint"))
    return kind.connect(store, options)


def _secrets_of_this_machine(kind: StoreKind, authority: str, endpoint: str | None) -> Options:
    """Return the keys in this machine's Hadoop settings, if they are for the same endpoint."""
    try:
        options = kind.read_options(authority, site_conf)
    except UsageError:  # The driver's settings were accepted, and they are the ones that count.
        return {}
    return kind.secrets_in(options) if options.get("endpoint") == endpoint else {}


def _kind_with_scheme(scheme: str) -> StoreKind | None:
    for kind in KINDS:
        if scheme in kind.schemes or scheme in kind.aliases:
            return kind
    return None


def _authority(store: str) -> str:
    return store.partition("://")[2]


def _remote_path(uri: re.Match[str], conf: Conf) -> ParsedPath:
    """The errors quote little of the path, since a secret can be hidden in many ways."""
    scheme = uri["scheme"].lower()
    kind = _kind_with_scheme(scheme)
    if not kind:
        raise _unknown_scheme(scheme)
    if scheme in kind.aliases:
        scheme = kind.schemes[0]

    authority = uri["authority"] or _default_authority(kind, conf)
    if not re.fullmatch(kind.authority_pattern, authority):
        form = f"{uri['scheme']}://{kind.authority_form}/PATH"
        raise UsageError(f"A path names no store. Write {form}{kind.authority_hint}.")
    client_option = _CLIENT_OPTION.search(uri["path"])
    if client_option:
        raise UsageError(
            f"A path in {scheme}://{authority} has the option {client_option[1]} after a '?'. "
            "Give the path without options, and the endpoint and region in Hadoop's settings."
        )
    options = tuple(kind.read_options(authority, conf).items())
    return ParsedPath(f"{scheme}://{authority}", _normalised(uri["path"]), options)


def _default_authority(kind: StoreKind, conf: Conf) -> str:
    """Return the authority of fs.defaultFS if this kind of store may use it, or else nothing."""
    if not kind.inherits_authority:
        return ""
    default = _URI.fullmatch(conf("fs.defaultFS") or "")
    if not default or default["scheme"] not in kind.schemes:
        return ""
    return default["authority"] or ""


def _unknown_scheme(scheme: str) -> UsageError:
    known = ", ".join(f"{kind.schemes[0]}://" for kind in KINDS)
    return UsageError(
        f"A path starts with {scheme}://, and that scheme is unknown. "
        f"Use {known}, dbfs:/ or a local path."
    )


def _file_uri(authority: str, path: str) -> ParsedPath:
    if authority not in ("", "localhost"):  # Someone wrote file://data/x for a relative path.
        path = authority + path
    escaped_part = re.match(r".*%[^/]*", path)
    if escaped_part and not os.path.lexists(escaped_part[0]):  # A real name may have a % too.
        path = unquote(path)
    return _local_path(path)


def _databricks_path(path: str) -> ParsedPath:
    """Map a dbfs: path to the mount through which Python reaches it."""
    path = _normalised(path)
    is_in_a_volume = f"{path}/".startswith("/Volumes/")
    return _local_path(path if is_in_a_volume else f"/dbfs{path}")


def _local_path(text: str) -> ParsedPath:
    path = os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")
    mount = re.match(r"/(dbfs|Volumes)(?=/|$)", path)
    if mount and not os.path.isdir(mount[0]):
        raise UsageError(
            f"{path} needs Databricks' mount {mount[0]}, which this machine lacks. Run this on "
            "Databricks, or use the s3://, gs:// or abfss:// path behind it."
        )
    return ParsedPath("", path)


def _normalised(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
