"""What is worked out from a store's settings, before any request."""

import pyarrow.fs
import pytest

from sisg_spark import UsageError
from sisg_spark.storage.clouds import s3
from sisg_spark.storage.location import Location


@pytest.fixture(autouse=True)
def no_such_bucket(monkeypatch):
    def resolve_s3_region(bucket):
        raise OSError(f"Bucket '{bucket}' not found")  # as Arrow words it

    monkeypatch.setattr(pyarrow.fs, "resolve_s3_region", resolve_s3_region)


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("s3-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        ("s3-eu-west-1.amazonaws.com", "eu-west-1"),
        ("bucket.vpce-1a2b.s3.eu-west-2.vpce.amazonaws.com", "eu-west-2"),
    ],
)
def test_the_region_is_taken_from_the_endpoint(host, region):
    assert s3._find_region("bucket", f"https://{host}") == region


def test_a_mistyped_bucket_is_not_worth_a_retry():
    with pytest.raises(UsageError, match="s3://bukcet does not exist"):
        s3._find_region("bukcet", None)


def test_a_containers_own_token_comes_first():
    conf = {
        "fs.azure.sas.fixed.token": "for all",
        "fs.azure.sas.fixed.token.box.account.dfs.core.windows.net": "for the box",
    }
    place = Location.of("abfss://box@account.dfs.core.windows.net/a", conf.get)
    assert dict(place.options)["sas_key"] == "for the box"
