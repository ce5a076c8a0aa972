"""Tables that deltalake and PyIceberg wrote, read by their paths."""

from collections import Counter

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

from sisg_spark import SisgError
from tests.support.reading import sentences_of

ROWS = pa.table(
    {"id": [1, 2, 3, 4], "lang": ["en", "en", "a b/c", None], "body": ["a b", "c d", "e f", "g h"]}
)


@pytest.fixture
def delta(tmp_path):
    write_deltalake(path := tmp_path / "my table", ROWS, partition_by="lang")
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
    return tmp_path / "db" / "posts", table.current_snapshot().snapshot_id


@pytest.fixture(params=["delta", "iceberg"])
def table(request):
    return request.getfixturevalue(request.param)


def test_only_live_rows_are_read_and_the_version_is_recorded(table, train, stats_of, tmp_path):
    path, version = table
    assert sentences_of(tmp_path / "chunks", stats_of([path])) == Counter(
        ["a b", "new text", "g h"]
    )
    manifest = train(path, tmp_path / "model", where="lang LIKE '% %' AND id > 0", min_count=1)
    [read] = manifest.corpus["inputs"]
    assert (read["path"], read["version"], read["pruned_files"]) == (str(path), version, 2)
    assert manifest.corpus["tokens"] == 2


@pytest.mark.parametrize("part", ["**/*.parquet", "**/lang=en"])
def test_a_tables_files_are_never_read_as_plain_parquet(table, stats_of, part):
    with pytest.raises(SisgError, match=r"files of the \w+ table .*Name the table itself"):
        stats_of([table[0] / part], column="body")


def test_a_table_within_a_folder_is_not_either(delta, stats_of):
    with pytest.raises(SisgError, match="files of the Delta table"):
        stats_of([delta[0].parent], column="body")


def test_another_format_and_a_damaged_log_are_refused(delta, stats_of):
    path, _ = delta
    max(path.glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(SisgError, match=r"Cannot read the Delta table .*--table"):
        stats_of([path])
    (path / "_delta_log").rename(path / ".hoodie")
    with pytest.raises(SisgError, match=r"is a Hudi table.*--table"):
        stats_of([path])
