"""`duplicates`, on a classic session. tests/cluster runs these same tests over Connect."""

from collections import Counter

import pytest

import sisg_spark
from sisg_spark import SisgError
from sisg_spark.matching import duplicates
from sisg_spark.matching.columns import keys_of
from tests.support.records import people

pytestmark = pytest.mark.oldest
PEOPLE = "person int, name string, street string, town string"


@pytest.fixture(scope="module")
def sisg(session, model_path):
    return sisg_spark.register(session, model_path)


def groups(rows, column):
    members = {}
    for row in rows:
        members.setdefault(row.cluster, []).append(row[column])
    return sorted(sorted(group) for group in members.values())


def test_every_row_comes_back_with_a_cluster(session, sisg):
    firms = [
        (0, "Société Générale S.A.", "fr", {"a": 1}),
        (1, "SOCIETE GENERALE SA", "fr", None),
        (2, "Societe Generalle SA", "fr", None),
        (3, "Société Générale S.A.", "de", None),
        (4, "Airbus", None, None),
        (5, "Airbus", None, None),
        (6, None, "fr", None),
        (6, None, "fr", None),
        (7, "?", "fr", None),
    ]
    schema = "id int, name string, country string, `odd.map` map<string, int>"
    rows = session.createDataFrame(firms, schema)
    clustered = sisg.duplicates(rows, "name", within="country")
    assert clustered.dtypes == [*rows.dtypes, ("cluster", "bigint")]
    found = clustered.collect()
    assert sorted((row[:4] for row in found), key=lambda row: row[0]) == firms
    assert groups(found, "id") == [[0, 1, 2], [3], [4, 5], [6], [6], [7]]


@pytest.mark.slow
def test_passes_find_the_same_ids_however_the_rows_are_partitioned(session, sisg, monkeypatch):
    monkeypatch.setattr(duplicates, "_WINDOW_SIZE", 10_000)
    rows = session.createDataFrame(people(100, copies=3), PEOPLE)
    columns = ["name", "street", "town"]
    found = sisg.duplicates(rows.coalesce(1), columns).collect()
    assert groups(found, "person") == [[person] * 3 for person in range(100)]
    assert Counter(sisg.duplicates(rows.repartition(5), columns).collect()) == Counter(found)


@pytest.mark.slow
def test_many_copies_and_no_rows(session, sisg):
    copies = session.range(100_000).selectExpr("'steel kettle' AS name")
    [(_, count)] = sisg.duplicates(copies, "name", 1.0).groupBy("cluster").count().collect()
    assert count == 100_000
    assert sisg.duplicates(copies.limit(0), ["name", "name"]).collect() == []


def test_mistakes_are_named(session, sisg):
    rows = session.sql("SELECT 'a' AS name, 1 AS cluster")
    with pytest.raises(SisgError, match="already have a column `cluster`"):
        sisg.duplicates(rows, "name")
    with pytest.raises(SisgError, match="min_similarity must be a number from 0 to 1, not 80"):
        sisg.duplicates(rows.drop("cluster"), "name", 80)


def test_numbers_keep_their_sign_and_their_order(session, sisg):
    values = ["-100", "100", "1/2/2026", "2/1/2026", "1-2-2026", "09:10:00", "10:09:00"]
    rows = session.createDataFrame([(value,) for value in values], "value string")
    found = groups(sisg.duplicates(rows, "value", min_similarity=1).collect(), "value")
    assert [group for group in found if len(group) > 1] == [["1-2-2026", "1/2/2026"]]


def test_a_decimal_is_spelt_as_the_other_numbers_are(session):
    amounts = session.sql(
        "SELECT explode(CAST(array(100, 1.5, 0) AS array<decimal(10, 2)>)) AS amount"
    )
    spelt = amounts.select(keys_of(amounts, "amount")).collect()
    assert [bytes(value) for [value] in spelt] == [b"100", b"1.5", b"0"]
