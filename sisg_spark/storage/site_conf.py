"""Hadoop's configuration as this machine's files give it, for commands that start no Spark."""

import os
import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from sisg_spark.errors import UsageError

EMRFS_FOLDER = Path("/usr/share/aws/emr/emrfs/conf")
_SPARK_LINE = re.compile(r"^\s*spark\.hadoop\.([^\s=:]+)[ \t=:]+(.*?)\s*$", re.MULTILINE)
# A value may refer to another setting as ${name}, and to a variable as ${env.NAME:-default}.
_REFERENCE = re.compile(r"\$\{(?P<is_variable>env\.)?(?P<name>[^}]+?)(:-(?P<default>[^}]*))?\}")
_INCLUDE = "{http://www.w3.org/2001/XInclude}include"


def site_conf(key: str) -> str | None:
    """Return the value of one of Hadoop's settings, or None if it is missing or empty."""
    hadoop_folder = _folder("HADOOP_CONF_DIR") or _folder("HADOOP_HOME", "etc/hadoop")
    spark_folder = _folder("SPARK_CONF_DIR") or _folder("SPARK_HOME", "conf")
    settings = _read_settings(hadoop_folder, spark_folder)

    def resolve(reference: re.Match[str]) -> str:
        values = os.environ if reference["is_variable"] else settings
        if reference["default"] is not None:
            return values.get(reference["name"]) or reference["default"]
        return values.get(reference["name"], reference[0])

    return _REFERENCE.sub(resolve, settings.get(key, "")) or None


def _folder(variable: str, inner: str = "") -> Path | None:
    value = os.environ.get(variable)
    return Path(value, inner) if value else None


@cache
def _read_settings(hadoop_folder: Path | None, spark_folder: Path | None) -> dict[str, str]:
    """Read every file of settings. A later file overrides an earlier one."""
    # Spark has both folders on its class path, so Hadoop's files may be in either.
    folders = [folder for folder in (hadoop_folder, spark_folder) if folder]
    settings: dict[str, str] = {}
    for folder in (EMRFS_FOLDER, *folders):
        settings |= _read_xml(folder / "emrfs-site.xml")
    for folder in folders:
        settings |= _read_xml(folder / "core-site.xml")
        settings |= _read_xml(folder / "hdfs-site.xml")
    if spark_folder:
        settings |= _read_spark_defaults(spark_folder / "spark-defaults.conf")
    return settings


def _read_xml(file: Path) -> dict[str, str]:
    if not os.access(file, os.R_OK):
        return {}
    try:
        tree = ElementTree.parse(file)
    except ElementTree.ParseError as error:
        raise UsageError(f"Cannot read Hadoop's settings in {file}: {error}") from None
    return _settings_in(tree.getroot(), file)


def _settings_in(element: ElementTree.Element, file: Path) -> dict[str, str]:
    if element.tag == "property":
        name, value = (element.findtext(key, element.get(key, "")) for key in ("name", "value"))
        return {name.strip(): value.strip()}
    if element.tag == _INCLUDE:
        included = file.parent / element.get("href", "").removeprefix("file:")
        if os.access(included, os.R_OK):
            return _read_xml(included)
        has_fallback = len(element) > 0
        if not has_fallback:
            raise UsageError(f"Cannot read Hadoop's settings in {included}, which {file} includes.")
    settings: dict[str, str] = {}
    for child in element:
        settings |= _settings_in(child, file)
    return settings


def _read_spark_defaults(file: Path) -> dict[str, str]:
    """Return the `spark.hadoop.*` settings, without that prefix."""
    if not os.access(file, os.R_OK):
        return {}
    lines = _SPARK_LINE.findall(file.read_text("utf-8", "replace"))
    return {name: re.sub(r"\\(\W)", r"\1", value) for name, value in lines}  # as in "https\://"
