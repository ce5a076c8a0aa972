"""Amazon S3, and servers that speak its protocol, set up from Hadoop's `fs.s3a.*` settings."""

import re
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from sisg_spark.errors import UsageError
from sisg_spark.storage.clouds import encryption
from sisg_spark.storage.clouds.client import open_store
from sisg_spark.storage.clouds.failures import Failures
from sisg_spark.storage.clouds.options import (
    endpoint_url,
    first_setting,
    first_variable,
    options_that_are_set,
)
from sisg_spark.storage.store import Conf, Options, Store, StoreKind

REMEDY = (
    "Set spark.hadoop.fs.s3a.access.key and fs.s3a.secret.key, or give every machine a role, an "
    "AWS profile or AWS_ACCESS_KEY_ID that may use it."
)
_SPARKS_DEFAULT_ENDPOINT = "s3.amazonaws.com"  # Spark 3.5 fills this in if the user gave none.
_REGION_IN_HOST = re.compile(r"[.-]([a-z]{2}(-[a-z]+)+-\d+)\.(vpce\.)?amazonaws\.com")


def _read_options(bucket: str, conf: Conf) -> Options:
    def setting(name: str) -> str | None:
        return first_setting(conf, [f"fs.s3a.bucket.{bucket}.{name}", f"fs.s3a.{name}"])

    endpoint = setting("endpoint")
    if endpoint in (None, _SPARKS_DEFAULT_ENDPOINT):
        endpoint = first_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if endpoint:
        endpoint = endpoint_url(endpoint, use_https=setting("connection.ssl.enabled"))

    # In a list of providers, the anonymous one is only a fallback.
    providers = setting("aws.credentials.provider") or ""
    is_anonymous = "AnonymousAWSCredentials" in providers and "," not in providers
    return options_that_are_set(
        endpoint=endpoint,
        region=setting("endpoint.region") or first_variable("AWS_REGION", "AWS_DEFAULT_REGION"),
        role=setting("assumed.role.arn"),
        access_key_id=setting("access.key"),
        secret_access_key=setting("secret.key"),
        session_token=setting("session.token"),
        **encryption.s3_options(bucket, conf),
        request_payer=setting("requester.pays.enabled"),
        skip_signature="true" if is_anonymous else None,
    )


def _identify(bucket: str, options: Options) -> str:
    return f"s3://{bucket}"


def _connect(url: str, options: Options) -> Store:
    from obstore.store import S3Store

    from sisg_spark.storage.clouds import aws_credentials

    bucket = urlsplit(url).netloc
    endpoint = options.get("endpoint")
    config: Any = dict(options)
    if "region" not in config:
        config["region"] = _find_region(bucket, endpoint)
    if endpoint:  # Otherwise the environment variable of this name would win over `endpoint`.
        config["aws_endpoint_url_s3"] = endpoint

    # botocore handles the keys and the role, so obstore must not see them.
    keys = aws_credentials.Keys(
        access_key=config.pop("access_key_id", None),
        secret_key=config.pop("secret_access_key", None),
        token=config.pop("session_token", None),
    )
    role = config.pop("role", None)
    provider = None
    if "skip_signature" not in config:
        provider = aws_credentials.provider(keys, role, config["region"], REMEDY)
    # With no credentials, requests go unsigned, which is enough for a public bucket.
    config["skip_signature"] = "false" if provider else "true"

    make_client = partial(S3Store, bucket, config=config, credential_provider=provider)
    failures = Failures(url, REMEDY, S3.secrets_in(options).values())
    return open_store(make_client, failures, endpoint=endpoint)


def _find_region(bucket: str, endpoint: str | None) -> str:
    """Ask Amazon where a bucket is. Other servers get the region that they commonly expect."""
    from pyarrow.fs import resolve_s3_region

    if endpoint and ".amazonaws.com" not in endpoint:
        return "us-east-1"
    named = _REGION_IN_HOST.search(endpoint or "")
    if named:  # The public service knows no bucket in China or GovCloud.
        return named[1]
    try:
        return str(resolve_s3_region(bucket))
    except OSError as error:
        if "not found" not in str(error):
            raise
        raise UsageError(f"s3://{bucket} does not exist. Check its name.") from None


def _spark_options(options: Options) -> dict[str, str]:
    """Pass the endpoint and region on, since they may come from variables that Hadoop ignores."""
    settings = {}
    if "region" in options:
        settings["fs.s3a.endpoint.region"] = options["region"]
    if "endpoint" in options:
        settings["fs.s3a.endpoint"] = options["endpoint"]
        settings["fs.s3a.path.style.access"] = "true"
    return settings


S3: StoreKind = StoreKind(
    schemes=("s3",),
    aliases=("s3a", "s3n"),
    authority_pattern=r"[\w.-]+",
    authority_form="BUCKET",
    read_options=_read_options,
    identify=_identify,
    connect=_connect,
    libraries=("obstore", "botocore"),
    secret_options=("access_key_id", "secret_access_key", "session_token"),
    spark_package="org.apache.hadoop:hadoop-aws:{hadoop}",
    spark_options=_spark_options,
)
