import pytest

from sisg_spark import Settings, SisgError
from sisg_spark.spark.session import locate
from sisg_spark.storage import location
from sisg_spark.storage.location import Location


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("/a/b/../c/", "/a/c"),
        ("file:///a%20b", "/a b"),
        ("file:/a", "/a"),
        ("s3a://bucket/a/", "s3://bucket/a"),
        ("hdfs://host:8020/a", "hdfs://host:8020/a"),
    ],
)
def test_spellings_of_a_path(name, meant):
    assert str(Location.of(name)) == meant


def test_an_unknown_store_is_refused():
    with pytest.raises(SisgError, match="Cannot open nowhere://host"):
        Location.of("nowhere://host/a").exists()


def test_s3_options_reach_the_client(spark, monkeypatch):
    given = {}
    monkeypatch.setattr(location.arrow_fs, "S3FileSystem", lambda **options: given.update(options))
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_REGION", "overridden")
    locate(spark, "s3a://mocked/a", Settings(s3_region="eu-west-1", s3_role="a-role"))._resolve()
    assert given == {
        "endpoint_override": "http://127.0.0.1:9",
        "region": "eu-west-1",
        "role_arn": "a-role",
    }


def test_a_failed_replacement_leaves_the_old_file_and_no_draft(tmp_path):
    def fail_halfway():
        with file.replacing() as stream:
            stream.write(b"half")
            raise OSError("full")

    file = Location.of(tmp_path / "file")
    file.write(b"old")
    with pytest.raises(OSError, match="full"):
        fail_halfway()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
