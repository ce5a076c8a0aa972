"""The fuzzy join, on a classic session. tests/cluster runs these same tests over Connect."""

import uuid

import numpy as np
import pytest
from pyspark.sql import functions as F

import sisg_spark
from sisg_spark import SisgError
from sisg_spark.matching import join

pytestmark = pytest.mark.oldest
TITLES = ["Cello KX-TS108", "cello kx-ts208", "onion skillet", "onion skillet", "ferry", "", None]


@pytest.fixture(scope="module")
def sisg(session, model_path):
    return sisg_spark.register(session, model_path)


@pytest.fixture(scope="module")
def products(session):
    rows = [(number, title, {"a": 1}) for number, title in enumerate(TITLES)]
    return session.createDataFrame(rows, "id int, text string, `odd.map` map<string, int>")


def test_each_row_gets_its_best_however_the_work_is_cut(session, sisg, products, monkeypatch):
    asked = ["celo kxts108", "skilet", "skilet", "?", "", None]
    queries = session.createDataFrame(list(enumerate(asked)), "id int, text string")

    def found():
        matched = sisg.match(queries, products, "text", products.text, k=np.int64(2))
        assert matched.columns == ["left", "right", "similarity", "rank"]
        return sorted(matched.select("left.id", "rank", "right.id", "similarity").collect())

    whole = found()
    wanted = [(0, 1, 0), (0, 2, 1), (1, 1, 2), (1, 2, 3), (2, 1, 2), (2, 2, 3)]
    assert [row[:3] for row in whole] == wanted
    monkeypatch.setattr(join, "_SHARD_SIZE", 60)
    assert found() == whole


def test_a_table_matched_with_itself_gives_its_duplicates(sisg, products):
    pairs = sisg.match(products, products, "text", "text", min_similarity=1.0)
    assert pairs.where("left.id < right.id").select("left.id", "right.id").collect() == [(2, 3)]


def test_an_empty_side_gives_no_rows(sisg, products):
    assert sisg.match(products, products.limit(0), "text", "text").collect() == []


def test_meaning_finds_what_shares_no_spelling(session, sisg, products):
    queries = session.createDataFrame([("voyage",)], "query string")
    [row] = sisg.match(queries, products, "query", "text", k=1, meaning=1).collect()
    assert row.right.text == "ferry"


def test_each_side_is_read_once(session, sisg):
    fresh = F.udf(lambda: f"skillet {uuid.uuid4().hex}").asNondeterministic()
    left = session.range(30, numPartitions=1).select(fresh().alias("text"))
    right = session.range(1, numPartitions=1).select(fresh().alias("text"))
    assert sisg.match(left, right, "text", "text", k=1).count() == 30


@pytest.mark.parametrize("shard_size", [1 << 20, pytest.param(150, marks=pytest.mark.slow)])
def test_records_are_matched_within_their_key(session, sisg, monkeypatch, shard_size):
    monkeypatch.setattr(join, "_SHARD_SIZE", shard_size)
    left = session.createDataFrame(
        [
            ("zip", "Acme", 2119.0, 1),
            ("nan", "Zenith", float("nan"), 1),
            ("order", "Smith John", None, 1),
            ("other key", "Acme", 2119.0, 2),
            ("no key", "Acme", 2119.0, None),
            ("unknown key", "Acme", 2119.0, 3),
        ],
        "id string, name string, zip double, country int",
    )
    right = session.createDataFrame(
        [
            (0, "ACME", "4881", 1),
            (1, "ACME", "2119", 1),
            (2, "Zenith\x1f", "4881", 1),
            (3, "John Smith", None, 1),
            (4, "Smith John", None, 1),
            (5, "Akme", "7310", 2),
            (6, "Acne", "7310", None),
        ],
        "id int, firm string, postcode string, nation long",
    )
    columns = ["name", "zip"], ["firm", "postcode"]
    matches = sisg.match(left, right, *columns, k=1, within=("country", "nation"))
    found = matches.select("left.id", "right.id", F.col("similarity") == 1).collect()
    assert sorted(map(tuple, found)) == [
        ("nan", 2, True),
        ("no key", 6, False),
        ("order", 4, True),
        ("other key", 5, False),
        ("zip", 1, True),
    ]


@pytest.mark.slow
def test_collated_and_invalid_strings_are_matched(session, sisg):
    collation = "COLLATE UTF8_LCASE" if hasattr(F, "collate") else ""
    names = session.sql(f"SELECT 'Kettle' {collation} AS name, concat('a ', string(X'FF')) AS bad")
    matches = sisg.match(names, names, ["name", "bad"], ["name", "bad"], within="name")
    assert matches.select("similarity").collect() == [(1,)]
    assert sisg.match(names, names, "name", "name").count() == 1


def test_a_search_function_serves_a_stream(session, sisg, products, tmp_path):
    sisg.register_search("find", products, "text", key="id")
    row = session.sql("SELECT find('skilet', 2).key, find(NULL, 1), find('', 1), find('ferry')[0]")
    assert row.first()[:] == ([2, 3], None, [], (4, pytest.approx(1)))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "first.txt").write_text("kxts208\n")
    stream = session.readStream.text(str(tmp_path / "in")).selectExpr("find(value, 1).key")
    query = stream.writeStream.format("memory").queryName("searched").trigger(availableNow=True)
    query.option("checkpointLocation", str(tmp_path / "checkpoint")).start().awaitTermination()
    assert session.table("searched").first()[0] == [1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k must be a whole number from 1 to 1,000"),
        ({"meaning": 2}, "meaning must be a number from 0 to 1"),
        ({"left_text": "id"}, "must be a string column, not int"),
        ({"left_text": ["text", "id"]}, "2 on the left and 1 on the right"),
        ({"left_text": []}, "Give from 1 to 64 columns"),
        ({"left_text": ["`odd.map`"]}, "must hold strings, numbers or dates, not map"),
        ({"left_text": 3}, "Expected a column or its name, not 3"),
        ({"within": ("id", "id", "id")}, "a left and a right column"),
    ],
)
def test_mistakes_are_named(sisg, products, arguments, message):
    valid = {"left_text": "text", "right_text": "text"}
    with pytest.raises(SisgError, match=message):
        sisg.match(products, products, **(valid | arguments))
