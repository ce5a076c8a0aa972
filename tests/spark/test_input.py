"""Every source through Spark. Equal fingerprints mean the same sentences, and so the same model."""

import json

import pytest

import sisg_spark
from sisg_spark import Settings, SisgError
from sisg_spark.spark.cluster import cluster_of
from sisg_spark.spark.input import read
from sisg_spark.storage.location import Location
from tests.support import texts
from tests.support.commands import sisg

LINES = texts.lines(200)


@pytest.fixture
def stats_of(spark, tmp_path):
    def stats_of(source, **settings):
        folder = (Location.of(tmp_path) / "chunks").make_folder()
        return read(cluster_of(spark), source, Settings(**settings), folder, [])

    return stats_of


@pytest.fixture
def clean(stats_of, tmp_path):
    return stats_of([texts.write(tmp_path / "clean.txt", LINES)]).fingerprint


@pytest.fixture(scope="module")
def posts(spark):
    rows = [(line, "en", 4.5, ("web",)) for line in LINES]
    rows += [
        ("left out", "de", 5.0, ("web",)),
        ("too", "en", 1.0, ("web",)),
        (None, "en", 5.0, None),
    ]
    return spark.createDataFrame(
        rows, "body string, lang string, stars double, meta struct<via string>"
    )


WANTED = {"column": "body", "where": "lang = 'en' AND stars > 3"}


@pytest.mark.parametrize("kind", ["parquet", "orc", "json", "csv"])
def test_what_spark_writes_is_read_and_filtered(stats_of, posts, clean, tmp_path, kind):
    path = tmp_path / "my data, größer"
    writer = (posts.drop("meta") if kind == "csv" else posts).write.option("header", True)
    writer.partitionBy("lang").format(kind).save(str(path))
    where = WANTED["where"] + " AND meta.via = 'web'" * (kind != "csv")
    assert stats_of([path], column="body", where=where).fingerprint == clean


def test_a_dataframe_and_a_table(stats_of, posts, clean):
    assert stats_of(posts, **WANTED).fingerprint == clean
    posts.write.saveAsTable("posts")
    assert stats_of([], table="posts", **WANTED).fingerprint == clean
    assert stats_of(posts, column=["body", "meta.via"]).tokens == 2003 + 202
    assert 500 < stats_of(posts, column="body", sample=0.5).tokens < 1500


def test_a_filter_on_lines_still_counts_invalid_bytes(stats_of, clean, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"skip \xff\n" + "\n".join(LINES).encode())
    found = stats_of([tmp_path / "a.txt"], where="value NOT LIKE 'skip%'")
    assert (found.fingerprint, found.invalid_bytes) == (clean, 1)


def test_invalid_bytes_in_a_column_are_counted(spark, stats_of):
    found = stats_of(spark.sql("SELECT CAST(X'61FF62' AS STRING)"))
    assert (found.tokens, found.invalid_bytes) == (2, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, r"several columns of text \(body, lang, meta.via\)"),
        ({"column": "stars"}, "the column stars holds double"),
        ({"column": "body", "where": "nope = 1"}, "--where cannot be applied.*nope.*body, lang"),
        ({"column": "body", "where": "stars >"}, "--where cannot be applied"),
        ({"column": "body", "where": "stars > 9"}, "The input is empty.*--where"),
    ],
)
def test_mistakes_are_named(stats_of, posts, settings, message):
    with pytest.raises(SisgError, match=message):
        stats_of(posts, **settings)


def test_a_missing_table_is_named(stats_of):
    with pytest.raises(SisgError, match="Cannot read the table absent"):
        stats_of([], table="absent")


def test_ready_made_tokens_are_kept_as_they_are(train, stats_of, tmp_path):
    rows = [json.dumps({"tokens": ["C++", "New York"], "text": "a"})] * 9
    path = texts.write(tmp_path / "a.jsonl", rows)
    assert train(path, tmp_path / "model", column="tokens", epochs=1).tokenizer.name == "whitespace"
    assert sisg_spark.load(tmp_path / "model").words == ["C++", "New York"]
    with pytest.raises(SisgError, match="mixes ready-made tokens with text"):
        stats_of([path], column=["tokens", "text"])


def test_unsegmented_text_gets_a_warning(stats_of, tmp_path, caplog):
    stats_of([texts.write(tmp_path / "a.txt", ["今日 は 天気 が いい"])])
    assert "unsegmented" not in caplog.text
    stats_of([texts.write(tmp_path / "a.txt", ["今日は天気がいいので、散歩に行きました。"])])
    assert "unsegmented" in caplog.text


def test_jamo_and_spelled_digits_are_stored_with_the_model(train, corpus, model, tmp_path):
    train(corpus, tmp_path / "model", jamo=True, spell_digits=True, epochs=1)
    korean = sisg_spark.load(tmp_path / "model")
    assert not model.vectors(["갤력시"]).any()
    assert korean.similarity("갤력시", "갤럭시") > 0.9
    assert {"갤럭시", "five"} <= set(korean.words)
    assert "5" in korean
    code, _, err = sisg("export", tmp_path / "model", "--output", tmp_path / "a.bin")
    assert code == 2
    assert "fastText cannot reproduce" in err
