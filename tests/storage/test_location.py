import os

import pytest

from sisg_spark import SisgError
from sisg_spark.storage import schemes
from sisg_spark.storage.local import LocalStore
from sisg_spark.storage.location import Location
from sisg_spark.storage.store import StoreKind

AZURE = "box@account.dfs.core.windows.net"
ON_HDFS = {"fs.defaultFS": "hdfs://names:8020"}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("/a/b/../c/", "/a/c"),
        ("file:///a%20b", "/a b"),
        ("file:/a", "/a"),
        ("s3a://bucket/a/", "s3://bucket/a"),
        ("S3N://bucket//a", "s3://bucket/a"),
        ("gs://bucket/a", "gs://bucket/a"),
        (f"abfss://{AZURE}/a", f"abfss://{AZURE}/a"),
        ("s3://bucket/day=?/part-??", "s3://bucket/day=?/part-??"),
        ("hdfs://host:8020/a", "hdfs://host:8020/a"),
        ("hdfs:/a", "hdfs://names:8020/a"),
        ("hdfs:///a", "hdfs://names:8020/a"),
    ],
)
def test_spellings_of_a_path(name, meant):
    assert str(Location.of(name, ON_HDFS.get)) == meant


@pytest.mark.parametrize(
    ("name", "meant"),
    [("dbfs:/a", "/dbfs/a"), ("dbfs:///a", "/dbfs/a"), ("dbfs:/Volumes/c/s", "/Volumes/c/s")],
)
def test_databricks_paths_mean_its_mounts(name, meant, monkeypatch):
    monkeypatch.setattr(os.path, "isdir", {"/dbfs", "/Volumes"}.__contains__)
    assert str(Location.of(name)) == meant


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("nowhere://host/a", "scheme is unknown. Use s3://"),
        ("adl:/a", "scheme is unknown"),
        ("s3a:/bucket/a", "Write s3a://BUCKET/PATH"),
        ("wasbs://box/a", "Write wasbs://CONTAINER@ACCOUNT"),
        # These four are pyarrow's spellings.
        ("abfs://account.dfs.core.windows.net/box/a", "Write abfs://CONTAINER@ACCOUNT"),
        ("gs://anonymous@bucket/a", "Write gs://BUCKET/PATH.*fs.gs.auth.type to UNAUTHENTICATED"),
        ("gcs://bucket/a", "scheme is unknown. Use .*gs://"),
        ("s3://bucket/a?endpoint_override=host", "option endpoint_override.*Hadoop's settings"),
        ("hdfs:/a", "set HADOOP_CONF_DIR"),
        ("dbfs:/a", "needs Databricks' mount /dbfs"),
    ],
)
def test_what_cannot_be_reached_is_refused_with_the_remedy(name, remedy):
    with pytest.raises(SisgError, match=remedy):
        Location.of(name, {}.get)


def test_a_new_store_needs_only_its_kind(monkeypatch, tmp_path):
    kind = StoreKind(
        schemes=("new",),
        authority_pattern=r"\w+",
        authority_form="VOLUME",
        read_options=lambda volume, conf: {"zone": "west", "password": conf("fs.new.password")},
        identify=lambda volume, options: f"new://{volume.lower()}",
        connect=lambda url, options: LocalStore(),
        libraries=(),
        secret_options=("password",),
        spark_package="org.example:hadoop-new:{hadoop}",
        spark_options=lambda options: {"fs.new.zone": options["zone"]},
    )
    monkeypatch.setattr(schemes, "KINDS", [*schemes.KINDS, kind])
    conf = {"fs.new.password": "hidden"}.get

    file = Location.of(f"new://volume{tmp_path}/file", conf)
    file.write(b"content")
    assert file.read() == b"content"
    assert file.is_same(Location.of(f"new://VOLUME{tmp_path}/file", conf))
    assert file.without_secrets().options == (("zone", "west"),)
    assert file.spark_package == "org.example:hadoop-new:{hadoop}"
    assert file.spark_options == {"fs.new.zone": "west"}
    with pytest.raises(SisgError, match=r"scheme is unknown. Use .*new://"):
        Location.of("old://volume/file", conf)


def test_spark_is_told_of_an_s3_endpoint_that_only_a_variable_names(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert Location.of("s3://bucket/a", {}.get).spark_options == {
        "fs.s3a.endpoint": "http://127.0.0.1:9",
        "fs.s3a.endpoint.region": "eu-west-1",
        "fs.s3a.path.style.access": "true",
    }
    assert Location.of("/a").spark_options == {}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (f"abfs://{AZURE}/a", "wasbs://box@account.blob.core.windows.net/a", True),
        (f"abfs://{AZURE}/a", f"abfss://other{AZURE}/a", False),
        ("s3a://bucket/a", "s3://bucket/a", True),
        ("gs://bucket/a", "s3://bucket/a", False),
        ("hdfs://Host/a", "hdfs://host:8020/a", True),
        ("hdfs://host/a", "hdfs://host:9000/a", False),
        ("hdfs://service/a", "hdfs://second:9000/a", True),
    ],
)
def test_spellings_of_a_store_are_one_store(one, other, is_same):
    conf = {
        "dfs.nameservices": "service",
        "dfs.ha.namenodes.service": "1, 2",
        "dfs.namenode.rpc-address.service.2": "second:9000",
    }
    assert Location.of(one, conf.get).is_same(Location.of(other, conf.get)) == is_same


@pytest.mark.parametrize(
    "name",
    ["s3a://key:hid/den@bucket/a", f"abfss://{AZURE}/a?sv=1&sig=hid", "https://host/a?sig=hid"],
)
def test_a_secret_in_a_path_is_refused_and_not_repeated(name):
    with pytest.raises(SisgError, match="password or a signature") as refusal:
        Location.of(name, {}.get)
    assert "hid" not in str(refusal.value)


@pytest.mark.parametrize(
    "name",
    ["s3a://key:/hid@bucket/a", "s3a://key:12/hid@bucket/a", "jdbc:mysql://host/db?password=hid"],
)
def test_no_refusal_of_a_path_repeats_a_secret(name):
    with pytest.raises(SisgError) as refusal:
        Location.of(name, {}.get)
    assert "hid" not in str(refusal.value)


def test_a_folder_with_a_percent_sign_in_its_name_is_not_unquoted(tmp_path):
    (tmp_path / "a%20b").mkdir()
    assert Location.of(f"file://{tmp_path}/a%20b/new").path == f"{tmp_path}/a%20b/new"
