"""Tables that deltalake and PyIceberg wrote, read by their paths on a Spark with no connector."""

from collections import Counter
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

from sisg_spark import SisgError, UsageError
from sisg_spark.sources.tables import loading
from tests.support.reading import sentences_of

ROWS = pa.table(
    {"id": [1, 2, 3, 4], "lang": ["en", "en", "a b/c", None], "body": ["a b", "c d", "e f", "g h"]}
).append_column("seen", [[datetime(2024, 5, 1, 23)] * 4])


@pytest.fixture
def delta(tmp_path):
    path = tmp_path / "my table"
    write_deltalake(path, ROWS, partition_by="lang")
    DeltaTable(path).delete("id = 2")
    DeltaTable(path).update({"body": "'new text'"}, predicate="id = 3")
    return path, 2


@pytest.fixture
def iceberg(tmp_path):
    catalog = InMemoryCatalog("tests", warehouse=str(tmp_path))
    catalog.create_namespace("db")
    table = catalog.create_table("db.posts", ROWS.rename_columns({"body": "old"}).schema)
    table.update_spec().add_identity("lang").commit()
    table.append(ROWS.rename_columns({"body": "old"}))
    table.update_schema().rename_column("old", "body").commit()
    table.delete("id = 2")
    table.overwrite(ROWS[2:3].set_column(2, "body", [["new text"]]), "id = 3")
    return Path(table.metadata_location), table.current_snapshot().snapshot_id


@pytest.fixture(params=["delta", "iceberg"])
def table(request):
    return request.getfixturevalue(request.param)


def folder_of(path):
    return path.parents[1] if path.suffix == ".json" else path


@pytest.mark.slow
@pytest.mark.oldest
def test_only_live_rows_are_read_and_the_version_is_recorded(table, train, stats_of, tmp_path):
    path, version = table
    assert sentences_of(tmp_path / "chunks", stats_of([path])) == Counter(
        ["a b", "new text", "g h"]
    )
    manifest = train(
        path, tmp_path / "model", where="lang LIKE '% %' AND hour(seen) = 23", min_count=1
    )
    [read] = manifest.corpus["inputs"]
    assert (read["path"], read["version"]) == (str(path), version)
    assert manifest.corpus["tokens"] == 2


@pytest.mark.parametrize("part", ["**/*.parquet", "**/lang=en"])
def test_a_tables_files_are_never_read_as_plain_parquet(table, stats_of, part):
    with pytest.raises(SisgError, match=r"files of the \w+ table .*Name the table itself"):
        stats_of([folder_of(table[0]) / part], column="body")


@pytest.mark.parametrize("name", ["posts", "region=eu"])
def test_a_table_within_a_folder_is_not_either(delta, stats_of, tmp_path, name):
    (tmp_path / "lake").mkdir()
    delta[0].rename(tmp_path / "lake" / name)
    with pytest.raises(SisgError, match="files of the Delta table"):
        stats_of([tmp_path / "lake"], column="body")


def test_a_folder_does_not_say_what_a_catalog_has_committed(iceberg, stats_of):
    with pytest.raises(UsageError, match=r"Only its catalog knows.*--table"):
        stats_of([folder_of(iceberg[0])])


def test_a_missing_data_file_is_not_worth_a_retry(table, stats_of):
    for file in folder_of(table[0]).rglob("*.parquet"):
        file.unlink()
    with pytest.raises(UsageError, match=r"Cannot read the \w+ table"):
        stats_of([table[0]])


@pytest.mark.oldest
def test_with_no_reader_both_remedies_are_named(spark, table, stats_of, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install .*(deltalake|pyiceberg)") as caught:
        stats_of([table[0]])
    if "Delta" in str(caught.value):
        is_old = spark.version.startswith("3.5")
        artifact = "delta-spark_2.12:3.2.0" if is_old else f"delta-spark_{spark.version[:3]}_2.13:"
        assert f"--packages io.delta:{artifact}" in str(caught.value)


def test_another_format_and_a_damaged_log_are_refused(delta, stats_of):
    path, _ = delta
    max(path.glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(SisgError, match=r"Cannot read the Delta table .*--table"):
        stats_of([path])
    (path / "_delta_log").rename(path / ".hoodie")
    with pytest.raises(SisgError, match=r"is a Hudi table.*--table"):
        stats_of([path])


@pytest.mark.slow
def test_a_tables_labels_are_read(table, stats_of):
    path, _ = table
    assert stats_of([path], label="id").labels == {"1": 1, "3": 1, "4": 1}
