"""Azure's Blob Storage and Data Lake Storage, set up from Hadoop's `fs.azure.*` settings."""

from functools import partial
from typing import Any
from urllib.parse import urlsplit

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

# Spark hides a setting from its logs only if the name contains "secret", "password", "token" or
# "access.key". So a remedy must not put a secret into any other `spark.` setting.
REMEDY = (
    "Set spark.hadoop.fs.azure.sas.fixed.token or an OAuth client, or give every machine a managed "
    "identity. An account key belongs in core-site.xml, as "
    "fs.azure.account.key.ACCOUNT.dfs.core.windows.net, since Spark logs that setting."
)


def _read_options(authority: str, conf: Conf) -> Options:
    container, _, host = authority.partition("@")
    account, _service, domain = host.split(".", 2)
    blob_host = f"{account}.blob.{domain}"
    dfs_host = f"{account}.dfs.{domain}"

    def setting(name: str) -> str | None:
        """Prefer a setting for this account, under either of its hosts, to one for all accounts."""
        key = f"fs.azure.{name}"
        return first_setting(conf, [f"{key}.{dfs_host}", f"{key}.{blob_host}", key])

    encryption.check_azure(account, setting)
    address = conf("fs.azure.abfs.endpoint")
    if address:
        server = endpoint_url(address, use_https=conf("fs.azure.always.use.https"))
        endpoint = f"{server}/{account}"
    else:
        endpoint = first_variable("AZURE_STORAGE_ENDPOINT") or f"https://{blob_host}"
    return {"account_name": account, "endpoint": endpoint, **_credentials(container, setting)}


def _credentials(container: str, setting: Conf) -> Options:
    """Return the kind of credentials that `account.auth.type` names, or else the first one set."""
    sas_names = [f"sas.fixed.token.{container}", "sas.fixed.token", f"sas.{container}"]
    sas_token = first_setting(setting, sas_names)
    by_auth_type = {
        "SharedKey": options_that_are_set(account_key=setting("account.key")),
        "SAS": options_that_are_set(sas_key=sas_token),
        "OAuth": _oauth_client(setting),
    }
    named = by_auth_type.get(setting("account.auth.type") or "")
    for credentials in (named, *by_auth_type.values()):
        if credentials:
            return credentials
    return {}


def _oauth_client(setting: Conf) -> Options:
    # Hadoop has one URL, https://HOST/TENANT/oauth2/token, where obstore wants the two parts.
    login = urlsplit(setting("account.oauth2.client.endpoint") or "")
    tenant = login.path.strip("/").partition("/")[0]
    return options_that_are_set(
        client_id=setting("account.oauth2.client.id"),
        client_secret=setting("account.oauth2.client.secret"),
        tenant_id=tenant or setting("account.oauth2.msi.tenant"),
        authority_host=f"{login.scheme}://{login.netloc}" if login.netloc else None,
    )


def _identify(authority: str, options: Options) -> str:
    """Name the container by its dfs host, which serves the same files as its blob host."""
    container_and_account, _service, domain = authority.lower().split(".", 2)
    return f"abfs://{container_and_account}.dfs.{domain}"


def _connect(url: str, options: Options) -> Store:
    from obstore.store import AzureStore

    container = str(urlsplit(url).username)
    secrets = AZURE.secrets_in(options)
    config: Any = options
    return open_store(
        partial(AzureStore, container, config=config),
        Failures(url, REMEDY, secrets.values()),
        endpoint=options.get("endpoint"),
        needs_machine_identity=not secrets,
        keeps_empty_folders=True,  # An account with a hierarchical namespace does.
    )


AZURE: StoreKind = StoreKind(
    schemes=("abfss", "abfs", "wasbs", "wasb"),
    authority_pattern=r"[\w$-]+@\w+\.\w+\.[\w.]+",
    authority_form="CONTAINER@ACCOUNT.dfs.core.windows.net",
    read_options=_read_options,
    identify=_identify,
    connect=_connect,
    libraries=("obstore",),
    secret_options=("account_key", "sas_key", "client_secret"),
    spark_package="org.apache.hadoop:hadoop-azure:{hadoop}",
)
