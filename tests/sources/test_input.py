"""Every source through Spark. Equal fingerprints mean the same sentences, and so the same model."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sisg_spark
from sisg_spark import SisgError, UsageError
from tests.support import texts
from tests.support.commands import run, sisg
from tests.support.reading import sentences_of

pytestmark = pytest.mark.oldest
LINES = texts.lines(200)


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
    where = WANTED["where"]
    if kind != "csv":
        where += " AND meta.via = 'web'"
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


@pytest.mark.parametrize(
    ("name", "content", "where"),
    [
        ("a.csv", "n,text\n1234567890123456789,a b\n5,c d e\n", "n % 10 = 9"),
        ("a.csv", "n;text\n2024-05-01 13:00;a b\n2024-05-01 9:00;c d e\n", "hour(n) > 12"),
        ("a.jsonl", '{"n": 1234567890123456789, "text": "a b"}', "n % 10 = 9"),
        ("a.jsonl", '{"text": "c d e"}\n' * 1200 + '{"text": "a b", "late": true}', "late"),
    ],
    ids=["long number", "time", "id", "late key"],
)
def test_a_filter_is_given_the_values_that_were_meant(stats_of, tmp_path, name, content, where):
    (tmp_path / name).write_text(content)
    assert stats_of([tmp_path / name], where=where, column="text").tokens == 2


@pytest.mark.parametrize(
    ("suffix", "where"),
    [
        ("parquet", "day = 7 OR day = 10"),
        ("parquet", "(day = 0 AND n > 0) OR (n < 2 AND day BETWEEN 10 AND 10)"),
        ("jsonl", "day IN (7, 10)"),
        ("csv", "day IN (7, 10)"),
        ("txt", "day IN (7, 10)"),
    ],
)
def test_only_the_partitions_that_could_match_are_opened(stats_of, tmp_path, suffix, where):
    rows = {"jsonl": '{"body": "a b"}', "csv": "n,body\n1,a b", "txt": "a b"}
    for day in range(12):
        file = tmp_path / "table" / f"day={day}" / f"part.{suffix}"
        file.parent.mkdir(parents=True)
        file.write_bytes(b"%PDF-1.7 \xff")
        if day in (0, 7, 10) and suffix in rows:
            file.write_text(rows[suffix])
        elif day in (0, 7, 10):
            pq.write_table(pa.table({"n": [1], "body": ["a b"]}), file)
    assert stats_of([tmp_path / "table"], where=where).rows == 2


@pytest.mark.parametrize("kind", ["parquet", "csv", "text"])
def test_a_partition_may_be_the_text(spark, stats_of, tmp_path, kind):
    rows = spark.createDataFrame(
        [("a b/c", "x"), ("a b/c", "y"), (None, "z")], "title string, s string"
    )
    rows.write.partitionBy("title").format(kind).save(str(tmp_path / "in"), header=True)
    stats = stats_of([tmp_path / "in"], column="title", tokenizer="whitespace")
    assert (stats.rows, stats.sentences, stats.first_sentence) == (3, 2, ["a b/c"])


def test_no_file_is_lost_beside_partitions(stats_of, tmp_path):
    for name in ("a [1]", "day=1/a", "day=2/deep/a", "other/a"):
        file = tmp_path / "in" / f"{name}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"body": ["a b"]}), file)
    assert stats_of([tmp_path / "in"]).rows == 4
    assert stats_of([tmp_path / "in"], where="day IS NULL").rows == 2
    assert stats_of([tmp_path / "in" / "day=*" / "*.parquet"], where="day = 1").rows == 1


def test_pruning_changes_no_answer(stats_of, tmp_path):
    for code in ("007", "abc"):  # the first alone would be a number
        (tmp_path / "in" / f"code={code}").mkdir(parents=True)
        rows = pa.table({"user": ["ann", "bob"], "body": ["a b", "c d"]})
        pq.write_table(rows, tmp_path / "in" / f"code={code}" / "a.parquet")
    assert stats_of([tmp_path / "in"], column="body", where="code LIKE '00%'").rows == 2
    assert stats_of([tmp_path / "in"], column="body", where="user = 'ann'").rows == 2


def test_a_partition_may_have_any_value(stats_of, tmp_path):
    for value in ("a+b c%3D", "other"):
        folder = tmp_path / "in" / f"name={value}"
        folder.mkdir(parents=True)
        texts.write(folder / "a.txt", ["a b"])
    for where in ("name = 'a+b c='", "name = 'a+b c=' AND length(value) = 3"):
        assert stats_of([tmp_path / "in"], where=where).rows == 1


def test_a_partition_may_have_a_name_of_sparks_own(stats_of, tmp_path):
    for value in (1, 2):
        folder = tmp_path / "in" / f"length={value}"
        folder.mkdir(parents=True)
        pq.write_table(pa.table({"body": ["a b"]}), folder / "a.parquet")
        texts.write(folder / "a.txt", ["a b"])
    assert stats_of([tmp_path / "in" / "*" / "*.parquet"], where="length = 1").rows == 1
    with pytest.raises(UsageError, match="if one is called length"):
        stats_of([tmp_path / "in" / "*" / "*.txt"], where="length = 1")


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("input_file_name() != ''", "cannot use input_file_name"),
        ("n > 3", "CAST_INVALID.*try_cast"),
    ],
)
def test_a_filter_that_cannot_be_answered_says_why(
    spark, stats_of, tmp_path, request, where, cause
):
    request.addfinalizer(lambda: spark.conf.unset("spark.sql.ansi.enabled"))
    spark.conf.set("spark.sql.ansi.enabled", "true")
    (tmp_path / "a.csv").write_text("n,text\nNA,a b\n")
    with pytest.raises(UsageError, match=cause):
        stats_of([tmp_path / "a.csv"], column="text", where=where)


@pytest.mark.slow
def test_a_filter_that_fails_on_a_row_does_not_show_the_row(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,my private diagnosis\n")
    paths = "--input", tmp_path / "a.csv", "--output", tmp_path / "model"
    outcome = run("sisg", "train", *paths, "--where", "text > 3")
    assert outcome.code == 2
    assert "diagnosis" not in outcome.out + outcome.err


def test_chance_in_a_filter_draws_rows_and_not_files(stats_of, tmp_path):
    (tmp_path / "in" / "day=1").mkdir(parents=True)
    texts.write(tmp_path / "in" / "day=1" / "a.txt", LINES)
    assert 5 < stats_of([tmp_path / "in"], where="day = 1 AND rand(1) < 0.1").rows < 40


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_subquery_whose_join_shuffles(spark, stats_of, tmp_path, suffix):
    posts = pd.DataFrame({"author": range(400), "text": [f"row{n} said" for n in range(400)]})
    getattr(posts, f"to_{suffix}")(tmp_path / f"posts.{suffix}", index=False)
    spark.range(0, 400, 2).createOrReplaceTempView("opted_out")
    where = "NOT EXISTS (SELECT /*+ MERGE(o) */ 1 FROM opted_out o WHERE id = author)"
    stats = stats_of([tmp_path / f"posts.{suffix}"], where=where)
    assert sentences_of(tmp_path / "chunks", stats) == Counter(posts.text[1::2])


def test_a_time_with_no_zone_is_not_shifted(spark, stats_of, tmp_path, request):
    request.addfinalizer(lambda: spark.conf.unset("spark.sql.session.timeZone"))
    spark.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    times = [datetime(2024, 5, 1) + timedelta(hours=hour) for hour in range(48)]
    rows = [f"row{hour} said" for hour in range(48)]
    pq.write_table(pa.table({"seen": times, "text": rows}), tmp_path / "a.parquet")
    stats = stats_of([tmp_path / "a.parquet"], where="to_date(seen) = '2024-05-01'")
    assert sentences_of(tmp_path / "chunks", stats) == Counter(rows[:24])


def test_a_frame_that_pandas_saved_is_read(stats_of, clean, tmp_path):
    frame = pd.DataFrame({"seen": pd.Timestamp("2024-05-01").as_unit("ns"), "text": LINES})
    frame["at"] = frame.seen.dt.time
    frame.set_axis([f"id{n}" for n in frame.index]).to_parquet(tmp_path / "a.parquet")
    assert stats_of([tmp_path / "a.parquet"]).fingerprint == clean


def test_a_type_that_spark_lacks_takes_no_other_column_with_it(stats_of, tmp_path):
    post = pa.struct([("body", pa.string()), ("at", pa.timestamp("ns"))])
    posts = pa.array([{"body": "a cello", "at": 1}] * 2, post)
    table = pa.table({"post": posts, "stars": pa.array([1, 200], pa.uint8())})
    pq.write_table(table, tmp_path / "a.parquet")
    stats = stats_of([tmp_path / "a.parquet"], label="stars")
    assert (stats.inputs[0]["columns"], stats.labels) == (["post.body"], {"1": 1, "200": 1})


def test_a_filter_compares_labels_as_numbers_and_keeps_their_spelling(stats_of, tmp_path):
    (tmp_path / "a.csv").write_text("text,stars\na cello,3.50\na drum,1\na piano,04\n")
    stats = stats_of([tmp_path / "a.csv"], label="STARS", where="stars > 3")
    assert stats.labels == {"3.50": 1, "04": 1}


def test_a_column_of_bytes_follows_the_encoding(stats_of, tmp_path):
    pq.write_table(pa.table({"raw": ["学 校".encode("gbk")]}), tmp_path / "a.parquet")
    stats = stats_of([tmp_path / "a.parquet"], column="raw", encoding="gbk")
    assert stats.first_sentence == ["学 校"]


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_damaged_file_is_named_and_not_retried(spark, stats_of, posts, tmp_path, kind):
    posts.coalesce(1).write.format(kind).save(str(tmp_path / "in"))
    content = next((tmp_path / "in").glob("part-*")).read_bytes()
    (tmp_path / "in" / f"z-cut.{kind}").write_bytes(content[:-20])
    is_named = kind == "parquet" or spark.version >= "4"  # Spark 3.5 does not say which ORC file
    with pytest.raises(UsageError, match=f"z-cut.{kind}" if is_named else "cannot read the input"):
        stats_of([tmp_path / "in"], column="body")


@pytest.mark.parametrize("pattern", [".", "*.parquet"])
def test_a_folder_that_only_databricks_can_read_is_refused(stats_of, posts, tmp_path, pattern):
    posts.write.parquet(str(tmp_path / "in"))
    (tmp_path / "in" / "_committed_123").write_text('{"added": [], "removed": []}')
    with pytest.raises(UsageError, match="only Databricks knows"):
        stats_of([tmp_path / "in" / pattern], column="body")


def test_a_streams_failed_attempts_are_left_out(spark, stats_of, clean, tmp_path):
    stream = spark.readStream.text(f"{tmp_path}/clean*").writeStream.trigger(availableNow=True)
    query = stream.start(f"{tmp_path}/out", "text", checkpointLocation=f"{tmp_path}/state")
    query.awaitTermination()
    texts.write(tmp_path / "out" / "part-failed.txt", ["never committed"])
    assert stats_of([tmp_path / "out"]).fingerprint == clean


def test_an_update_leaves_out_the_files_that_were_learnt(train, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"body": LINES}), tmp_path / "in" / "1.parquet")
    train(tmp_path / "in", tmp_path / "model", epochs=1)
    pq.write_table(pa.table({"body": ["piano cello"]}), tmp_path / "in" / "2.parquet")
    updated = train(tmp_path / "in", tmp_path / "new", update=tmp_path / "model", column="body")
    assert updated.corpus["tokens"] == 2


def test_a_sample_is_the_same_from_any_source(stats_of, posts, tmp_path):
    text = texts.write(tmp_path / "a.txt", LINES)
    sampled = stats_of(posts, sample=0.5, **WANTED)
    assert sampled.fingerprint == stats_of([text], sample=0.5).fingerprint


def test_a_corpus_with_no_neighbours_is_refused(train, tmp_path):
    with pytest.raises(SisgError, match="No word has a neighbour"):
        train(texts.write(tmp_path / "a.txt", ["kettle"] * 9), tmp_path / "model")
    with pytest.raises(SisgError, match="No frequent word has another as a neighbour"):
        train(
            texts.write(tmp_path / "a.txt", [f"kettle {n}" for n in range(9)]), tmp_path / "model"
        )


def test_the_plan_says_what_was_read(train, tmp_path):
    (tmp_path / "in").mkdir()
    texts.write(tmp_path / "in" / "a.csv", ["id,body", *['1,"Hello, World"'] * 9])
    texts.write(tmp_path / "in" / "README.md", ["About the data"])
    plan = train(tmp_path / "in", tmp_path / "model", dry_run=True).text()
    assert "input        csv, 1 file, column body; 1 file skipped\n" in plan
    assert "rows         9, starting: hello world\n" in plan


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


def test_text_that_stays_unsegmented_gets_a_warning(stats_of, tmp_path, caplog):
    raw = texts.write(
        tmp_path / "raw.txt", ["今日は天気がいいので、散歩に行きました。 楽しかった。"]
    )
    spaced = texts.write(tmp_path / "spaced.txt", ["今日 は 天気 が いい"])
    stats_of([raw])
    stats_of([spaced], tokenizer="whitespace")
    assert "unsegmented" not in caplog.text
    stats_of([raw], tokenizer="whitespace")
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
