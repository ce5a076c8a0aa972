import csv
import json
import math
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.sql import functions as F

import sisg_spark
from sisg_spark import UsageError
from sisg_spark.lookup.classifier_sql import ClassifierSql
from sisg_spark.ml import TextClassifier, TextClassifierModel, Word2VecModel
from sisg_spark.storage.location import Location
from tests.support import texts
from tests.support.commands import sisg

ROWS = [(text, label) for text, [label] in texts.labelled(300)]
ODD = [("cello\npiano", " music "), ("no label", None), ("nor this", ""), (None, "music")]


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("text", "team"), *rows])
    return path


@pytest.mark.oldest
def test_sql_functions(session, router):
    model = sisg_spark.load(router)
    functions = sisg_spark.register(session, router, prefix="topic")
    rows = [(0, "The cello", 2), (1, None, 2), (2, "qqqq", 2), (3, "butter\nflour", None)]
    session.createDataFrame(rows, "id int, text string, k int").createOrReplaceTempView("tickets")
    query = """SELECT topic_predict(text, k) AS top, topic_predict(split(text, ' ')) AS best,
        topic_probability(text, 'music') AS music, topic_tokens(text) AS tokens,
        topic_predict(cast(text AS binary) || X'FF') AS bad FROM tickets ORDER BY id"""
    known, null, unknown, no_k = session.sql(query).collect()
    [expected] = model.predict(["The cello"], 2)
    assert [tuple(pair) for pair in known.top] == expected
    assert known.best == known.bad == known.top[:1]
    assert (known.music, known.tokens) == (expected[0][1], ["the", "cello"])
    assert list(null) == [None] * 5
    assert (unknown.top, unknown.music) == ([], None)
    assert (no_k.top, no_k.best[0].label) == (None, "kitchen")

    frame = session.table("tickets").where("id = 0")
    columns = (
        functions.predict("text", 2),
        functions.probability("text", "music"),
        functions.version(),
    )
    assert tuple(frame.select(*columns).first()) == (known.top, known.music, model.version)
    with pytest.raises(Exception, match="no such label"):
        frame.select(functions.probability("text", "musik")).collect()


@pytest.mark.oldest
def test_a_number_finds_its_label_by_value(train_classifier):
    # These are the labels that Spark writes for the doubles 1, 12345678 and 0.0001, and the int 2.
    names = dict(zip(texts.TOPICS, ("1.0", "1.2345678E7", "1.0E-4", "2"), strict=True))
    rows = [(text, [names[label]]) for text, label in ROWS]
    folder = train_classifier(rows, word_ngrams=1, lr=0.5, epochs=1)
    model = sisg_spark.load(folder)
    chances = dict(model.predict(["cello"], 4)[0])
    functions = ClassifierSql(Location.of(str(folder)), model.version)

    for numbers, labels in [
        (pa.array([1.0, 12345678.0, 0.0001, 2.0, math.nan, None]), [*names.values(), None, None]),
        (pa.array([0.0001], pa.float32()), ["1.0E-4"]),
        (pa.array([1, 2]), ["1.0", "2"]),
        (pa.array([Decimal("2.0"), None]), ["2", None]),
    ]:
        found = functions.probability(pa.repeat("cello", len(numbers)), numbers)
        assert found.to_pylist() == [chances.get(label) for label in labels]
    with pytest.raises(UsageError, match="no such label"):
        functions.probability(pa.array(["cello"]), pa.array([3.0]))


@pytest.mark.slow
def test_a_file_of_fasttexts_in_a_stream(session, router, tmp_path):
    assert sisg("export", router, "--output", tmp_path / "model.bin").code == 0
    functions = sisg_spark.register(session, tmp_path / "model.bin", prefix="file")
    (tmp_path / "in").mkdir()
    texts.write(tmp_path / "in" / "0.txt", ["cello piano", "butter flour"])
    stream = session.readStream.text(str(tmp_path / "in"))
    labels = stream.select(functions.predict("value")[0]["label"])
    writer = labels.writeStream.format("memory").queryName("labelled").trigger(availableNow=True)
    writer.option("checkpointLocation", str(tmp_path / "state")).start().awaitTermination()
    assert sorted(label for [label] in session.table("labelled").collect()) == ["kitchen", "music"]


@pytest.mark.oldest
def test_every_route_reads_the_same_rows(spark, stats_of, tmp_path):
    file = write_csv(tmp_path / "rows.csv", ROWS + ODD)
    expected = stats_of([file], label="TEAM")
    assert (expected.labelled_rows, expected.unlabelled_rows, expected.wordless_rows) == (301, 2, 1)
    assert sorted(expected.labels) == sorted(texts.TOPICS)

    frame = spark.createDataFrame(ROWS + ODD, "text string, team string")
    arrays = frame.select(
        F.split("text", " ").alias("words"), F.array("team", "team").alias("tags")
    )
    halves = frame.selectExpr(
        "team", "substring_index(text, ' ', 1) AS a", "regexp_extract(text, ' (.*)') AS b"
    )
    inline = [(" ".join((text or "").split()), (team or "").split()) for text, team in ROWS + ODD]
    for stats in [
        stats_of([file], label="team", where="text IS NULL OR text != 'absent'"),
        stats_of(arrays, label="tags"),
        stats_of(halves, label="team", column=["a", "b"]),
        stats_of([texts.write_labelled(tmp_path / "rows.txt", inline)], supervised=True),
    ]:
        assert (stats.checksum, stats.labels) == (expected.checksum, expected.labels)
        assert stats.unlabelled_rows == 2


@pytest.mark.slow
def test_labels_from_folders_and_bad_labels(spark, stats_of, tmp_path):
    for team in ("music", "kitchen"):
        (tmp_path / "rows" / f"team={team}").mkdir(parents=True)
        texts.write(tmp_path / "rows" / f"team={team}" / "0.txt", texts.TOPICS[team])
    assert stats_of([tmp_path / "rows"], label="team").labels == {"music": 10, "kitchen": 10}

    file = write_csv(tmp_path / "rows.csv", [("a b", "same"), ("c d", "same")])
    for settings, message in [
        ({"label": "team"}, "the same label"),
        ({"label": "tema"}, "Did you mean team"),
        ({"supervised": True, "column": "text"}, "__label__"),
    ]:
        with pytest.raises(UsageError, match=message):
            stats_of([file], **settings)


@pytest.mark.slow
def test_the_command(commands_share_spark, tmp_path):
    file = write_csv(tmp_path / "rows.csv", ROWS + ODD)
    done = sisg(
        "train", "--input", file, "--label", "team", "--output", tmp_path / "model", "--json"
    )
    assert "Left out 2 row(s) with no label" in done.err
    assert json.loads(done.out)["corpus"]["unlabelled_rows"] == 2
    assert sisg("predict", tmp_path / "model", "cello").out.startswith("music")


@pytest.mark.oldest
@pytest.mark.slow
def test_a_pipeline_with_mllibs_evaluator(spark, router, tmp_path):
    numbers = dict(zip(texts.TOPICS, (10.0, 2.0, 1.0, 0.0), strict=True))
    rows = [(text, numbers[label]) for text, label in ROWS] + [("cello", math.nan)]
    stage = TextClassifier(inputCol="text", labelCol="y", wordNgrams=1, stepSize=0.5)
    Pipeline(stages=[stage]).fit(spark.createDataFrame(rows, "text string, y double")).save(
        str(tmp_path / "saved")
    )
    loaded = PipelineModel.load(str(tmp_path / "saved"))
    assert loaded.stages[0].labels == ["0.0", "1.0", "2.0", "10.0"]

    test = spark.createDataFrame([("butter flour", 10.0), ("qqqq", 1.0)], "text string, y double")
    known, unknown = loaded.transform(test).collect()
    assert (known.prediction, known.probability.toArray().argmax()) == (10.0, 3)
    assert math.isnan(unknown.prediction)
    accuracy = MulticlassClassificationEvaluator(labelCol="y", metricName="accuracy")
    assert accuracy.evaluate(loaded.transform(test)) == 0.5

    wrapped = TextClassifierModel(str(router)).setInputCol("text").setProbabilityCol("")
    assert [tuple(row)[2:] for row in wrapped.transform(test).collect()] == [("kitchen",), (None,)]
    with pytest.raises(UsageError, match="is a classifier"):
        Word2VecModel(str(router))


@pytest.mark.slow
def test_a_stage_predicts_arrays_of_labels(spark):
    rows = spark.createDataFrame(texts.labelled(several=True), "text string, label array<string>")
    model = TextClassifier(inputCol="text", wordNgrams=1, stepSize=0.5).fit(rows)
    test = spark.createDataFrame([("the cello piano violin butter flour onion",)], "text string")
    assert sorted(model.transform(test).first().prediction) == ["kitchen", "music"]
    assert model.transform(spark.createDataFrame([(None,)], "text string")).first().prediction == []
