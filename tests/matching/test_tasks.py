"""What executors do for `match` and for a search function, with no JVM."""

import pyarrow as pa
import pytest

from sisg_spark import UsageError
from sisg_spark.matching.catalogue import Catalogue
from sisg_spark.matching.join_tasks import LEFT, RIGHT, best_pairs
from sisg_spark.matching.weights import Frequencies, Weights
from sisg_spark.vectors.served import ServedModel
from tests.support.records import packed

ROWS = [
    (RIGHT, "cello bow"),
    (RIGHT, "ferry"),
    (RIGHT, "onion skillet"),
    (LEFT, "celo"),
    (LEFT, "skilet"),
]


@pytest.fixture(scope="module")
def served(model):
    return ServedModel(model._stored.location, model.version)


def in_batches(rows, size):
    sides = [side for side, _ in rows]
    texts = [text for _, text in rows]
    return pa.table({"side": sides, "record": packed(texts)}).to_batches(size)


def best_matches(served, batches):
    weights = Weights.of([Frequencies.of([batch["record"] for batch in batches], 1)], 1)
    matches = {}
    for batch in best_pairs(served, weights, 1, 0.1, batches):
        for row in batch.to_pylist():
            matches[row["record"][1:]] = [pair["found"][1:] for pair in row["best"]]
    return matches


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_task_finds_the_same_however_its_rows_are_batched(served, size):
    found = best_matches(served, in_batches(ROWS, size))
    assert found == {b"celo": [b"cello bow"], b"skilet": [b"onion skillet"]}


@pytest.mark.parametrize("rows", [ROWS[:3], ROWS[3:]], ids=["only right", "only left"])
def test_a_task_with_only_one_side_finds_nothing(served, rows):
    assert best_matches(served, in_batches(rows, 2)) == {}


def test_a_search_gives_each_row_its_own_k_and_the_lower_key_wins_a_tie(served):
    rows = pa.record_batch({"key": [9, 4, 7], "text": [b"skillet", b"skillet", b"ferry"]})
    catalogue = Catalogue.of(served, 0.1, [rows])
    queries = pa.array(["skilet", "skilet", None])
    one, two, null = catalogue.search(queries, pa.array([1, 2, 1])).to_pylist()
    assert [match["key"] for match in one] == [4]
    assert [match["key"] for match in two] == [4, 9]
    assert null is None
    with pytest.raises(UsageError, match="k must be at most 1,000"):
        catalogue.search(queries, pa.array([1001] * 3))
