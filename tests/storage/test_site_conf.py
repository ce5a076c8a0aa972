"""Hadoop's files of settings, in the forms that Hadoop itself reads."""

import pytest

from sisg_spark import UsageError
from sisg_spark.storage.site_conf import site_conf

SITE = '<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{}</configuration>'
PROPERTY = "<property><name>fs.a</name><value>{}</value></property>"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "body",
    [
        PROPERTY.format(" kms "),
        PROPERTY.format("${env.NO_SUCH_VARIABLE:-kms}"),
        '<property name="fs.a" value="kms"/>',
        PROPERTY.format("none") + '<xi:include href="more.xml"/>',
        '<xi:include href="absent.xml"><xi:fallback/></xi:include>' + PROPERTY.format("kms"),
    ],
)
def test_every_form_of_a_property(folder, body):
    (folder / "core-site.xml").write_text(SITE.format(body))
    (folder / "more.xml").write_text(SITE.format(PROPERTY.format("kms")))
    assert site_conf("fs.a") == "kms"


def test_an_include_that_is_missing_is_not_passed_over(folder):
    (folder / "core-site.xml").write_text(SITE.format('<xi:include href="absent.xml"/>'))
    with pytest.raises(UsageError, match=r"absent\.xml"):
        site_conf("fs.a")


@pytest.mark.parametrize("rest", [" https://host", "=https\\://host", ": https://host"])
def test_every_form_of_a_line_of_sparks(folder, rest):
    (folder / "spark-defaults.conf").write_text(f"spark.hadoop.fs.a{rest}\n")
    assert site_conf("fs.a") == "https://host"
