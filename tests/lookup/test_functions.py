"""The SQL functions, on a classic session. tests/cluster runs these same tests over Connect."""

import pickle
import shutil
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from pyspark.sql import functions as F

import sisg_spark
from sisg_spark import SisgError

pytestmark = pytest.mark.oldest
MEGABYTE = "repeat('cello', 200000)"
INVALID = "CAST(X'63656C6C6FFF' AS STRING)"  # cello, and a byte that is not UTF-8
if not hasattr(F, "arrow_udf"):  # before 4.1, Spark itself fails on such a string
    INVALID = f"CAST({INVALID} AS BINARY)"


@pytest.fixture(scope="module")
def sisg(session, model_path):
    return sisg_spark.register(session, model_path)


def evaluate(session, expressions):
    """Run SQL expressions in one query, and return the value of each."""
    [row] = session.sql(f"SELECT {', '.join(expressions)}").collect()
    return dict(zip(expressions, row, strict=True))


def test_sql_python_and_the_table_agree(session, sisg, model, model_path):
    table = session.read.parquet(str(model_path / "words"))
    assert table.dtypes == [("word", "string"), ("count", "bigint"), ("vector", "array<float>")]
    agreeing = table.where("sisg_vector(word) = vector AND sisg_known(word)")
    assert agreeing.count() == len(model.words)


def test_each_function_gives_what_python_does(session, sisg, model):
    texts = ["Cello", "orchestar", "a celo, qqqq piano", "갤럭시폰"]
    rows = [(text, k) for k, text in enumerate(texts, start=2)]
    frame = session.createDataFrame(rows, "text string, k int")
    result = frame.select(
        sisg.vector("text"),
        sisg.text_vector(frame.text),
        sisg.similarity("text", frame.text.substr(1, 4)),
        sisg.nearest("text", "k"),
        sisg.known("text"),
        sisg.tokens("text"),
        sisg.version(),
    )
    pairs = "array<struct<word:string,similarity:float>>"
    kinds = ["array<float>", "array<float>", "float", pairs, "boolean", "array<string>", "string"]
    assert [kind for _, kind in result.dtypes] == kinds
    for (text, k), row in zip(rows, result.collect(), strict=True):
        vector, text_vector, similarity, nearest, known, tokens, version = row
        np.testing.assert_array_equal(vector, model.vectors([text])[0])
        np.testing.assert_array_equal(text_vector, model.text_vectors([text])[0])
        assert similarity == model.similarity(text, text[:4])
        assert nearest == model.nearest(text, k)
        assert known == (text == "Cello")
        assert tokens == text.lower().replace(",", "").split()
        assert version == model.version


def test_awkward_values_have_defined_results(session, sisg, model):
    calls = "sisg_vector(t), sisg_text_vector(t), sisg_similarity(t, 'cello'), sisg_nearest(t, 1)"
    calls += ", sisg_known(t), sisg_tokens(t)"
    query = f"SELECT {calls} FROM VALUES {{}} AS rows(id, t) ORDER BY id"
    null, empty, huge = session.sql(query.format(f"(0, NULL), (1, ''), (2, {MEGABYTE})")).collect()
    [invalid] = session.sql(query.format(f"(3, {INVALID})")).collect()
    zeros = [0.0] * model.dim
    assert null == (None,) * 6
    assert empty == (zeros, zeros, None, [], False, [])
    assert huge == (zeros, zeros, None, [], False, ["cello" * 200_000])
    assert invalid[0] == model.vectors(["cello"])[0].tolist()
    assert invalid[4:] == (True, ["cello"])
    assert session.sql(f"SELECT sisg_tokens(array({INVALID}))").first()[0] == ["cello"]


def test_arrays_untyped_nulls_and_odd_ks(session, sisg, model):
    text_vector = model.text_vectors(["cello a celo cello"])[0].tolist()
    expected = {
        "sisg_text_vector(array('Cello', NULL, 'a celo', 'cello'))": text_vector,
        "sisg_text_vector(CAST(array() AS array<string>))": [0.0] * model.dim,
        "sisg_text_vector(CAST(NULL AS array<string>))": None,
        "sisg_vector(NULL)": None,
        "sisg_tokens(42)": ["42"],
        "sisg_nearest('cello', NULL)": None,
        "sisg_nearest('cello', -1)": [],
        "size(sisg_nearest('cello', 1000000))": len(model.words) - 1,
        "size(sisg_nearest('cello'))": 10,
    }
    assert evaluate(session, expected) == expected


def test_structured_streaming(session, sisg, model, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "first.txt").write_text("celo\n")
    lines = session.readStream.text(str(tmp_path / "in"))
    stream = lines.selectExpr("sisg_vector(value) AS vector")
    query = stream.writeStream.format("memory").queryName("streamed").trigger(availableNow=True)
    query.option("checkpointLocation", str(tmp_path / "checkpoint")).start().awaitTermination()
    assert session.table("streamed").first().vector == model.vectors(["celo"])[0].tolist()


def test_a_retrained_path_is_never_stale_and_a_query_keeps_its_version(
    session, model, model_path, other_model_path, tmp_path
):
    path = shutil.copytree(model_path, tmp_path / "model")
    sisg_spark.register(session, path, prefix="old")
    shutil.rmtree(path)
    shutil.copytree(other_model_path, path)
    sisg_spark.register(session, path, prefix="new")
    [row] = session.sql("SELECT old_vector('celo') AS old, new_vector('celo') AS new").collect()
    assert row.old == model.vectors(["celo"])[0].tolist()
    assert row.new == sisg_spark.load(other_model_path).vectors(["celo"])[0].tolist()
    assert row.new != row.old


def test_mistakes_are_refused_at_registration(session, model_path, tmp_path):
    with pytest.raises(SisgError, match="prefix must be"):
        sisg_spark.register(session, model_path, prefix="a; DROP")
    path = shutil.copytree(model_path, tmp_path / "model")
    next((path / "subwords").iterdir()).write_bytes(b"short")
    with pytest.raises(SisgError, match=r"subwords/part.* is damaged"):
        sisg_spark.register(session, path)


def test_bad_arguments_get_our_own_error(session, sisg, model_path):
    mistakes = [
        lambda: sisg_spark.register(model_path, session),
        lambda: sisg_spark.register(session, None),
        lambda: sisg_spark.register(session, model_path, prefix=None),
        lambda: sisg_spark.register(session, model_path, approximate="no"),
        lambda: sisg.nearest("text", 2.5),
        lambda: sisg.nearest("text", min_count=None),
        lambda: sisg.vector(["text"]),
        lambda: sisg.text_vector("text", None),
    ]
    for mistake in mistakes:
        with pytest.raises(sisg_spark.UsageError):
            mistake()


def test_tokens_and_ids_give_what_python_does(session, sisg, model):
    expected = {
        "sisg_nearest(array('the', 'cello'), 3)": model.nearest(["the", "cello"], 3),
        "sisg_similarity(array('the', 'cello'), 'a')": model.similarity("the cello", "a"),
        "sisg_tokens(array(1989, 7))": model.tokens([1989, 7]),
        "sisg_tokens(1.5D)": model.tokens(1.5),
        "sisg_tokens(true)": model.tokens(True),
        "sisg_tokens(DATE '2020-01-02')": model.tokens(date(2020, 1, 2)),
        "sisg_tokens(1.50)": model.tokens(Decimal("1.50")),
    }
    assert evaluate(session, expected) == expected


def test_the_functions_survive_a_pickle_and_keep_their_search(session, model, model_path):
    functions = sisg_spark.register(session, model_path, prefix="quick", approximate=True)
    copy = pickle.loads(pickle.dumps(functions))
    assert copy._model.approximate
    row = session.range(1).select(copy.nearest(F.lit("celo"), np.int64(2)), copy.version()).first()
    assert row == (model.nearest("celo", 2), model.version)


def test_vectors_weighted_texts_and_corrections(session, sisg, model):
    cosine = model.similarity("cello", "onion")
    frequent_neighbours = [word for word, _ in model.nearest("cello", 9, min_count=1000)]
    weighted = model.text_vectors(["the celo"], "weighted")[0].tolist()
    expected = {
        "sisg_similarity(sisg_vector('cello'), sisg_vector('onion'))": cosine,
        "sisg_similarity(sisg_vector('cello'), 'onion')": cosine,
        "sisg_similarity(CAST(NULL AS array<float>), 'a')": None,
        "sisg_nearest(sisg_vector('cello'), 1)[0].word": "cello",
        "sisg_nearest('cello', 9, 1000).word": frequent_neighbours,
        "sisg_text_vector('the celo', 'weighted')": weighted,
        "sisg_correct('The celo!')": "The cello!",
        "sisg_correct(NULL)": None,
    }
    assert evaluate(session, expected) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sisg_text_vector(sisg_vector('a'))", "sisg_text_vector takes a string or an array of"),
        ("sisg_similarity(array(0.5, 0.5), 'a')", "takes vectors of 20 numbers, not of 2"),
        ("sisg_text_vector('a', 'max')", "must be 'mean' or 'weighted'"),
    ],
)
def test_a_function_says_what_it_takes(session, sisg, call, message):
    with pytest.raises(Exception, match=message):
        session.sql(f"SELECT {call}").collect()
