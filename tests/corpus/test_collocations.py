"""Phrases, from counting them to looking them up."""

import json
import random
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import sisg_spark
from sisg_spark import UsageError
from sisg_spark.corpus import partitioning, run_counts
from sisg_spark.errors import TransientError
from sisg_spark.training.round_loop import RoundLoop
from tests.conftest import SMALL
from tests.support import texts
from tests.support.commands import sisg
from tests.support.executors import Loop
from tests.support.reading import shrink_blocks

PLANTED = ["new york", "world war", "world war ii", "bank of england", "of the", "new", "bank"]


def sentences(count=3000, seed=0):
    """Return lines of a language with Zipf's law, in which some words tend to follow others."""
    chance = random.Random(seed)
    words = ["the", "of", "in", *(f"w{number}" for number in range(300))]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lines = []
    for _ in range(count):
        line = chance.choices(words, weights, k=12)
        for place in range(len(line)):
            if chance.random() < 0.04:
                line[place] = chance.choice(PLANTED)
            elif chance.random() < len(line[place]) / 20:
                line[place] += f" {words[words.index(line[place]) * 7 % len(words)]}"
        lines.append(" ".join(line))
    return lines


def table_of(model):
    rows = pd.read_parquet(model / "phrases").itertuples()
    return {f"{row.first} {row.second} {row.third}".strip(): row for row in rows}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return texts.write(tmp_path_factory.mktemp("phrases") / "text", sentences())


@pytest.fixture(scope="module")
def path(train_here, text):
    train_here(text, text.with_name("model"), phrases=True)
    return text.with_name("model")


@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_the_pairs_are_gensims(train_here, text, tmp_path, threshold):
    oracle = pytest.importorskip("gensim.models.phrases")
    lines = [line.split() for line in sentences()]
    expected = oracle.Phrases(lines, 20, threshold, scoring="npmi", delimiter=" ").export_phrases()
    train_here(text, tmp_path / "model", phrases=True, phrase_threshold=threshold)
    found = {key: row.score for key, row in table_of(tmp_path / "model").items() if not row.third}
    assert len(expected) > 10
    assert found == pytest.approx(expected)


def test_the_counts_are_exact_however_the_work_is_divided(path, text, tmp_path, monkeypatch):
    monkeypatch.setattr("sisg_spark.corpus.chunks.BLOCK_BYTES", 20_000)
    shrink_blocks(monkeypatch, 20_000)
    monkeypatch.setattr(run_counts, "_BATCH", 3000)
    monkeypatch.setattr(partitioning, "_BATCH_BYTES", 10_000)
    Loop(slots=3, attempts=2).train(text, tmp_path / "model", replace(SMALL, phrases=True))
    table = table_of(tmp_path / "model")
    assert table == table_of(path)

    padded = [f" {line} ".replace(" ", "  ") for line in sentences()]
    for phrase in ("new york", "world war ii", "bank of england"):
        wanted = f" {phrase.replace(' ', '  ')} "
        assert table[phrase].count == sum(line.count(wanted) for line in padded)


def test_a_model_joins_its_phrases_itself(path):
    model = sisg_spark.load(path)
    assert model.tokens("in New York") == model.tokens(["in", "New", "york"]) == ["in", "new_york"]
    text = "World War II, of the Bank of England"
    assert model.tokens(text) == ["world_war_ii", "of", "the", "bank_of_england"]
    assert sisg("tokenize", "--model", path, text).out.split() == model.tokens(text)
    assert "New York" in model
    stored = pd.read_parquet(path / "words").set_index("word").vector["new_york"]
    np.testing.assert_array_equal(model.vectors(["New York"])[0], stored)
    assert "new_york" not in dict(model.nearest("New York"))
    assert model.correct(["in New York", "york"]) == ["in New York", "york"]


def test_look_up_gives_the_tokens_that_were_trained(path):
    model = sisg_spark.load(path)
    counts = pd.Series(model.tokens(" .\n1st ".join(sentences()))).value_counts().drop("1st")
    assert dict(zip(model.words, model.counts, strict=True)) == counts[counts >= 5].to_dict()
    corpus = json.loads((path / "manifest.json").read_text())["corpus"]
    assert corpus["tokens"] - corpus["joined_tokens"] == counts.sum()
    assert corpus["rare_tokens"] == counts[counts < 5].sum()


def test_no_phrase_tells_of_one_sentence(train_here, tmp_path):
    rare = [f"w{number} alice smith" for number in range(19)]
    frequent = [f"w{number} hong kong" for number in range(20)]
    lines = [*sentences(500), *rare, *frequent, "pin 4711 " * 50, *["bob jones is ill"] * 50]
    train_here(texts.write(tmp_path / "text", lines), tmp_path / "model", phrases=True, min_count=1)
    words = {word for phrase in table_of(tmp_path / "model") for word in phrase.split()}
    assert words & {"alice", "hong", "pin", "bob", "ill"} == {"hong"}


def test_a_corpus_may_have_no_phrase(train_here, tmp_path):
    text = texts.write(tmp_path / "text", texts.lines(30))
    train_here(text, tmp_path / "model", phrases=True, min_count=1)
    assert table_of(tmp_path / "model") == {}
    assert sisg_spark.load(tmp_path / "model").tokens("the cello") == ["the", "cello"]


@pytest.mark.parametrize("start", ["update", "warm_start"])
def test_further_training_keeps_the_phrases(train_here, path, tmp_path, start):
    lines = [f"w{number} in new york hong kong" for number in range(100)]
    text = texts.write(tmp_path / "text", lines)
    train_here(text, tmp_path / "model", **{start: path})
    assert table_of(tmp_path / "model") == table_of(path)
    words = sisg_spark.load(tmp_path / "model").words
    assert ("hong" in words, "york" in words) == (True, "york" in sisg_spark.load(path).words)
    with pytest.raises(UsageError, match="Use --phrases"):
        Loop().train(text, tmp_path / "other", sisg_spark.Settings(phrases=False, **{start: path}))


def test_a_warm_start_may_add_phrases_and_an_update_may_not(train_here, model_path, text, tmp_path):
    with pytest.raises(UsageError, match="Use --no-phrases"):
        train_here(text, tmp_path / "model", phrases=True, update=model_path)
    train_here(text, tmp_path / "model", phrases=True, warm_start=model_path)
    assert "new york" in table_of(tmp_path / "model")


def test_a_resumed_run_has_the_phrases_without_its_text(train_here, path, text, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RoundLoop, "finish", Mock(side_effect=OSError("the disk is gone")))
        with pytest.raises(TransientError):
            train_here(text, tmp_path / "model", phrases=True)
    manifest = train_here(tmp_path / "gone", tmp_path / "model", finish_interrupted=True)
    assert manifest.version == sisg_spark.load(path).version


def test_every_copy_has_the_phrases(path, tmp_path):
    assert sisg("compress", path, "--output", tmp_path / "small").code == 0
    assert sisg("align", path, "--to", path, "--output", tmp_path / "aligned").code == 0
    assert sisg("publish", path, "--to", tmp_path / "root").code == 0
    for copy in ("small", "aligned", "root"):
        assert sisg_spark.load(tmp_path / copy).tokens("New York") == ["new_york"]

    [file] = (tmp_path / "small" / "phrases").iterdir()
    file.unlink()
    with pytest.raises(UsageError, match=r"phrases.* is missing"):
        sisg_spark.load(tmp_path / "small")


def test_spark_learns_the_same_phrases_and_sql_joins_them(spark, train, path, tmp_path):
    frame = spark.createDataFrame([(line.split(),) for line in sentences()], "text array<string>")
    train(frame, tmp_path / "model", phrases=True, epochs=1)
    assert table_of(tmp_path / "model") == table_of(path)
    sisg_spark.register(spark, path, prefix="joining")
    query = "SELECT joining_tokens('in New York 北京开会'), joining_vector('New York')"
    [(tokens, vector)] = spark.sql(query).collect()
    assert tokens == ["in", "new_york", "北京", "开会"]
    assert vector == sisg_spark.load(path).vectors(["new_york"])[0].tolist()
