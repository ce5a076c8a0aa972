"""Tables that Spark's own connectors wrote, with deletes that leave the files as they were."""

import json

import pytest

from tests.support.commands import PROJECT, run

pytestmark = pytest.mark.clusters
OLD_SPARK = PROJECT / ".venv-spark35" / "bin"  # for which both connectors exist
PROGRAM = """
import json, sys
from pyspark.sql import SparkSession
from sisg_spark import Settings
from sisg_spark.spark.cluster import cluster_of
from sisg_spark.spark.input import read
from sisg_spark.storage.location import Location

jars, folder = sys.argv[1:]
conf = {
    "spark.driver.extraClassPath": f"{jars}/*",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": 2,
    "spark.databricks.delta.snapshotPartitions": 1,
    "spark.sql.warehouse.dir": folder,
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hadoop",
    "spark.sql.catalog.ice.warehouse": folder,
}
spark = SparkSession.builder.master("local[2]").config(map=conf).getOrCreate()
on_read = ", ".join(f"'write.{kind}.mode'='merge-on-read'" for kind in ("delete", "update"))
tables = {
    "posts": "delta TBLPROPERTIES (delta.enableDeletionVectors=true,"
    " delta.columnMapping.mode='name')",
    "ice.db.two": f"iceberg TBLPROPERTIES ('format-version'=2, {on_read})",
    "ice.db.three": f"iceberg TBLPROPERTIES ('format-version'=3, {on_read})",
}
found = {}
for name, kind in tables.items():
    spark.sql(f'''CREATE TABLE {name} USING {kind} PARTITIONED BY (part) AS
        SELECT id, id % 2 AS part, named_struct('old', concat('row ', id)) AS post
        FROM range(10000)''')
    spark.sql(f"ALTER TABLE {name} RENAME COLUMN post.old TO body")
    spark.sql(f"DELETE FROM {name} WHERE id % 7 = 0")
    spark.sql(f"UPDATE {name} SET post = named_struct('body', 'new text') WHERE id % 11 = 0")
    path = f"{folder}/{name.removeprefix('ice.').replace('.', '/')}"
    for source, table in (([path], None), ([], name)):
        settings = Settings(table=table, where="part = 1 AND id > 5")
        stats = read(cluster_of(spark), source, settings, Location.of(folder), [])
        described = [stats.inputs[0].get(key) for key in ("format", "version")]
        found.setdefault(name, []).append([stats.rows, stats.fingerprint, *described])
print("found", json.dumps(found))
"""


def test_delta_and_iceberg_give_the_same_rows_by_path_and_by_name(tmp_path):
    jars = PROJECT / ".servers" / "connectors"
    assert any(jars.glob("*.jar")), "The connectors are not installed. Run `make test-clusters`."
    env = {"PYSPARK_PYTHON": str(OLD_SPARK / "python")}
    done = run(OLD_SPARK / "python", "-c", PROGRAM, jars, tmp_path, env=env, cwd=tmp_path)
    assert done.code == 0, done.err[-5000:]
    found = json.loads(done.out.rpartition("found ")[2])
    rows = sum(number % 7 != 0 for number in range(7, 10_000, 2))
    for by_path, by_name in found.values():
        assert by_path == by_name
        assert by_path[:2] == [rows, found["posts"][0][1]]
    assert found["posts"][0][2:] == ["delta", 3]
    assert found["ice.db.two"][0][2] == "iceberg"
