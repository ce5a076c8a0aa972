"""What the SQL functions do to a batch, with no JVM. test_functions.py runs them in Spark."""

import pyarrow as pa
import pytest

from sisg_spark import UsageError
from sisg_spark.lookup import queries as queries_module
from sisg_spark.lookup import sql_functions
from sisg_spark.lookup.dataframe_functions import Functions
from sisg_spark.lookup.model_functions import function_names
from sisg_spark.lookup.sql_functions import RESULT_TYPES, SqlFunctions
from sisg_spark.text import tokenizers
from sisg_spark.vectors import vectors as vectors_module
from sisg_spark.vectors.neighbours import nearest
from tests.support.commands import PROJECT
from tests.support.texts import lines as made_up_lines


@pytest.fixture(scope="module")
def functions(model):
    return SqlFunctions.of(model._stored)


@pytest.mark.parametrize("name", function_names(SqlFunctions))
def test_each_function_has_a_dataframe_method_and_a_row_in_the_manual(name):
    assert callable(getattr(Functions, name, None))
    assert f"| `sisg_{name}(" in (PROJECT / "docs" / "using.md").read_text()


@pytest.mark.parametrize("name", RESULT_TYPES)
def test_null_gives_null(functions, name):
    texts = pa.array([None, "cello"])
    arguments = [texts, texts] if name == "similarity" else [texts]
    result = getattr(functions, name)(*arguments)
    assert result.is_null().to_pylist() == [True, False]


def test_each_row_has_its_own_k(functions, model):
    queries = pa.array(["cello", "onion", "cello", "cello"])
    rows = functions.nearest(queries, pa.array([1, 2, 3, None])).to_pylist()
    assert rows[3] is None
    for query, k, row in zip(["cello", "onion", "cello"], [1, 2, 3], rows[:3], strict=True):
        assert [(pair["word"], pair["similarity"]) for pair in row] == model.nearest(query, k)


def test_a_large_k_is_searched_apart_from_the_other_rows(functions, model, monkeypatch):
    searches = []

    def recorded(vectors, queries, k, *rest):
        searches.append((len(queries), k))
        return nearest(vectors, queries, k, *rest)

    monkeypatch.setattr(sql_functions, "nearest", recorded)
    queries, counts = ["cello", "onion", "ferry", "piano", "onion"], [3, 10_000, 5, 12, 0]
    rows = functions.nearest(pa.array(queries), pa.array(counts)).to_pylist()
    assert searches == [(2, 5), (1, 12), (1, len(model.words))]
    for query, k, row in zip(queries, counts, rows, strict=True):
        assert [(pair["word"], pair["similarity"]) for pair in row] == model.nearest(query, k)
    assert functions.nearest(pa.array([], pa.string())).to_pylist() == []


@pytest.mark.parametrize("pooling", ["mean", "weighted"])
@pytest.mark.parametrize("as_lists", [False, True])
def test_pooling_in_parts_changes_no_number(functions, monkeypatch, pooling, as_lists):
    long_text = " ".join(f"cello{number % 400} 東" for number in range(300))
    lines = ["", "the celo", None, long_text, "", "", *made_up_lines(30), long_text, "piano", ""]
    if as_lists:
        lines = [line if line is None else line.split() for line in lines]
    column = pa.array(lines)[1:]
    poolings = pa.array([pooling] * len(column))
    at_once = functions.text_vector(column, poolings), functions.features(pooling, column)

    monkeypatch.setattr(queries_module, "_TOKENIZED_BYTES", 1000)
    monkeypatch.setattr(vectors_module, "_TERM_FLOATS", 7 * functions.vectors.dim)
    monkeypatch.setattr(tokenizers, "_PIECES_IN_PYTHON", 1)
    assert (functions.text_vector(column, poolings), functions.features(pooling, column)) == at_once


def test_an_option_that_is_null_in_every_row_gives_null(functions):
    texts = pa.array(["cello"])
    assert functions.text_vector(texts, pa.nulls(1)).to_pylist() == [None]
    assert functions.nearest(texts, pa.array([1]), pa.nulls(1)).to_pylist() == [None]


def test_an_option_may_not_change_from_row_to_row(functions):
    texts = pa.array(["cello", "onion"])
    with pytest.raises(UsageError, match=r"pooling .* same for every row"):
        functions.text_vector(texts, pa.array(["mean", "weighted"]))
    with pytest.raises(UsageError, match=r"min_count .* same for every row"):
        functions.nearest(texts, pa.array([1, 1]), pa.array([0, 5]))
