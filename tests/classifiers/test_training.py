import json
import math
import random

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sisg_spark
from sisg_spark import Settings, UsageError
from sisg_spark.classifiers.learning import trainer
from sisg_spark.classifiers.learning.calibration import Scored, assess
from sisg_spark.classifiers.learning.merge import merged_rows
from sisg_spark.classifiers.learning.weight_files import Rows
from sisg_spark.corpus import encoded, encoding, holding_out
from sisg_spark.ragged import divide
from sisg_spark.storage.location import Location
from tests.support import texts
from tests.support.commands import sisg
from tests.support.executors import Loop

FIXED = {"word_ngrams": 2, "minn": 3, "maxn": 4, "lr": 0.5, "epochs": 5}


def manifest(path):
    return json.loads((path / "manifest.json").read_text())


def precision(path, rows):
    found = sisg_spark.load(path).predict([text for text, _ in rows])
    return np.mean([bool(x) and x[0][0] in true for x, (_, true) in zip(found, rows, strict=True)])


def noisy(rows, share, seed=0):
    chance = random.Random(seed)
    return [
        (x, [chance.choice([*texts.TOPICS])] if chance.random() < share else y) for x, y in rows
    ]


def test_no_flags_give_a_good_model(router):
    assert precision(router, texts.labelled(seed=1)) > 0.99
    assert manifest(router)["corpus"]["precision_at_1"] > 0.98
    assert sorted(sisg_spark.load(router).labels) == sorted(texts.TOPICS)


def test_a_text_with_nothing_known_gets_no_label(router):
    assert sisg_spark.load(router).predict(["", "qqqqzzzz jjjj", "北京大学", "?!"]) == [[]] * 4


def test_a_token_that_training_would_skip_changes_no_prediction(router):
    attachment = random.Random(0).randbytes(1500).hex()
    plain, with_it = sisg_spark.load(router).predict(
        ["cello piano", f"cello {attachment} piano"], 4
    )
    assert with_it == plain


def test_short_unknown_tokens_are_not_known_by_collisions(train_classifier):
    model = sisg_spark.load(train_classifier(texts.labelled(), buckets=20_000, **FIXED))
    characters = [" ".join(chr(0x4E00 + 10 * n + at) for at in range(10)) for n in range(20)]
    assert model.predict(characters) == [[]] * 20
    assert model.predict(["trumpets"])[0][0][0] == "music"


def test_the_ngrams_are_chosen_to_suit_the_rows(train_classifier):
    """Only the order of two words tells these labels apart."""
    chance = random.Random(0)
    rows = []
    for _ in range(300):
        first, second = chance.sample(["dog", "man"], 2)
        rows.append((f"{chance.choice(texts.COMMON)} {first} bites {second} {len(rows)}", [first]))
    model = train_classifier(rows)
    assert manifest(model)["settings"]["word_ngrams"] == 2
    assert precision(model, [("the man bites dog", ["man"]), ("a dog bites man", ["dog"])]) == 1


def test_noisy_labels_get_a_lower_rate_and_honest_probabilities(train_classifier):
    model = train_classifier(noisy(texts.labelled(1000), 0.4))
    assert manifest(model)["settings"]["lr"] < 0.5
    rows = texts.labelled(seed=1)
    assert precision(model, rows) > 0.95
    chances = [found[0][1] for found in sisg_spark.load(model).predict(x for x, _ in rows)]
    assert np.mean(chances) == pytest.approx(0.7, abs=0.07)  # 0.6, and a quarter of the rest


def test_several_labels_each_have_their_own_probability(train_classifier):
    model = train_classifier(texts.labelled(several=True), **FIXED)
    [found] = sisg_spark.load(model).predict(["the cello piano violin butter flour onion"], k=4)
    assert {label for label, chance in found if chance > 0.6} == {"music", "kitchen"}
    assert all(chance < 0.3 for _, chance in found[2:])


def test_more_labels_than_columns_and_a_rare_one(train_classifier):
    rows = [(f"the item{n % 40} of part{n % 40}", [f"n{n % 40}"]) for n in range(800)]
    rows += [("a zebra crossing", ["rare"])] * 3
    assert precision(train_classifier(rows, dim=16, word_ngrams=1, lr=1.5), rows) == 1


def test_two_rows_are_enough(train_classifier):
    rows = [("good", ["yes"]), ("bad", ["no"])]
    assert precision(train_classifier(rows), rows) == 1


@pytest.mark.parametrize("workers", [8, pytest.param(32, marks=pytest.mark.slow)])
def test_many_workers_on_sorted_rows_do_as_well_as_one(train_classifier, monkeypatch, workers):
    monkeypatch.setattr(encoding, "_REGION_TOKENS", 6000)
    monkeypatch.setattr(encoded, "_SHORTEST_PIECE", 16 * 20)
    monkeypatch.setattr(holding_out, "_FEW_ROWS", 1000)
    rows = sorted(texts.labelled(4000, rare_words=1000), key=lambda row: row[1])
    test = texts.labelled(2000, seed=1, rare_words=1000)
    settings = {"word_ngrams": 1, "lr": 0.5, "epochs": 2}
    one = precision(train_classifier(rows, **settings), test)
    assert 0.8 < one < 0.999, "the task should be neither hopeless nor trivial"
    assert precision(train_classifier(rows, workers=workers, **settings), test) > one - 0.01


def test_retried_tasks_and_a_resumed_run_give_the_same_model(
    train_classifier, tmp_path, monkeypatch
):
    rows, settings = texts.labelled(), FIXED | {"workers": 2, "epochs": 2, "rounds_per_epoch": 1}
    expected = manifest(train_classifier(rows, Loop(attempts=2), **settings))["version"]

    def failing(snapshot, attempt, piece, train=trainer.train_slice):
        if attempt.is_last:
            raise KeyboardInterrupt
        return train(snapshot, attempt, piece)

    job = texts.write_labelled(tmp_path / "rows.txt", rows), tmp_path / "model"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(trainer, "train_slice", failing)
        Loop().train(*job, Settings(supervised=True, **settings))
    [checkpoint] = tmp_path.rglob("checkpoint.json")
    resumed_run = json.loads(checkpoint.read_text())["run"]["name"]
    resumed = Loop().train(*job, Settings(supervised=True, **settings))
    assert (resumed.run, resumed.version) == (resumed_run, expected)


def test_long_texts_are_trained_in_pieces_that_keep_their_labels(train_classifier):
    rows = [(" ".join([text] * 20), labels) for text, labels in texts.labelled(100)]
    model = train_classifier(rows, max_sentence_length=7, threads=2, phrases=True, **FIXED)
    assert manifest(model)["corpus"]["labelled_rows"] == 100
    assert precision(model, rows) > 0.95


@pytest.mark.slow
def test_word_vectors_carry_over_to_words_that_the_rows_lack(
    train_classifier, train_here, corpus, tmp_path
):
    train_here(corpus, tmp_path / "words", dim=8)
    rows = [(word, [topic]) for topic, words in texts.TOPICS.items() for word in words[:5]] * 5
    others = [(word, [topic]) for topic, words in texts.TOPICS.items() for word in words[5:]]
    settings = {"word_ngrams": 1, "lr": 0.5}
    assert precision(train_classifier(rows, **settings), others) == 0
    warm = train_classifier(rows, warm_start=tmp_path / "words", **settings)
    assert precision(warm, others) > 0.9

    assert sisg("compress", warm, "--output", tmp_path / "small").code == 0
    [whole], [small] = (
        sisg_spark.load(x).predict(["cello baking"], 2) for x in (warm, tmp_path / "small")
    )
    assert dict(small) == pytest.approx(dict(whole), abs=0.03)


def test_the_model_holds_no_sentence_and_no_word_that_was_seen_once(train_classifier):
    secret = "my pin is hunter4711"
    model = train_classifier([*texts.labelled(), (secret, ["music"])], **FIXED)
    stored = [
        str(pq.read_table(file).drop_columns("vector").to_pylist())
        for file in model.rglob("*.parquet")
    ]
    assert "hunter4711" not in "".join(stored) + (model / "manifest.json").read_text()
    assert sorted(path.name for path in model.parent.iterdir()) == ["model", "rows.txt"]


@pytest.mark.parametrize("several", [False, True])
def test_fasttext_gives_an_export_the_same_answers(train_classifier, fasttext, tmp_path, several):
    path = train_classifier(noisy(texts.labelled(several=several), 0.1), dim=40, **FIXED)
    assert "tokens" in sisg("export", path, "--output", tmp_path / "model.bin").err
    ours, peer = sisg_spark.load(path), fasttext.load_model(str(tmp_path / "model.bin"))
    assert peer.get_dimension() == 40
    inputs = [f"{text.title()}, Unseen!" for text, _ in texts.labelled(100, seed=1)]
    labels, chances = peer.predict([" ".join(ours.tokens(text)) for text in inputs])
    own_labels, own_chances = zip(*(found for [found] in ours.predict(inputs)), strict=True)
    assert [f"__label__{label}" for label in own_labels] == [label for [label] in labels]
    assert np.mean(np.abs(np.concatenate(chances) - own_chances) < 1e-4) >= 0.98


def test_training_and_serving_see_the_same_features(train_classifier, monkeypatch):
    """The two have kernels of their own. Here the held-out rows are copies of the scored ones."""
    seen = []
    monkeypatch.setattr(holding_out, "_FEW_ROWS", 0)
    monkeypatch.setattr(
        trainer, "assess", lambda *both: seen.append((both[0], assess(*both))) or seen[-1][1]
    )
    rows = noisy(texts.labelled(1000, rare_words=300), 0.2)
    model = sisg_spark.load(train_classifier(rows, **FIXED | {"word_ngrams": 3}))
    scored, assessment = seen[-1]
    odds = np.exp(assessment.scale * scored.scores)
    served = np.array([found[0][1] for found in model.predict(text for text, _ in rows)])
    assert len(odds) > 20
    for chance in odds.max(axis=1) / odds.sum(axis=1):
        assert np.abs(served - 1e-5 - chance).min() < 2e-6


@given(
    st.lists(st.lists(st.integers(1, 30), min_size=1, max_size=30), min_size=1, max_size=4),
    st.integers(1, 9),
)
def test_slices_share_out_every_row_whole_and_once(tmp_path_factory, lengths_by_part, slices):
    folder, parts, expected = Location.of(tmp_path_factory.getbasetemp()), [], []
    for lengths in lengths_by_part:
        rows = [[-2, *[len(expected) + n] * length, -1] for n, length in enumerate(lengths)]
        expected += rows
        part = encoded.Part.write(folder, np.concatenate(rows).astype(np.int32), len(rows))
        parts.append(part._replace(labels=len(rows), longest=max(map(len, rows))))
    stream = encoded.Stream(parts, is_interleaved=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoded, "_SHORTEST_PIECE", 16 * 5)
        spans = divide(range(stream.size), slices)
        ids = np.concatenate([stream.read_sentences(folder, span) for span in spans])
    found = np.split(ids, np.flatnonzero(ids == -1)[:-1] + 1)
    assert sorted(row.tolist() for row in found) == sorted(expected)


def test_the_merge_sums_small_changes_and_averages_large_ones():
    def rows(*triples):
        table = np.array(triples, np.float32)
        return Rows(table[:, 0].astype(np.int64), table[:, 1:])

    before = rows((10, 5, 3), (13, 7, 0))
    workers = [rows((10, 6, 3.001), (11, 2, 1e6)), rows((10, 8, 3.001), (11, 4, 1e6), (12, 9, 1e6))]
    merged = merged_rows(before, workers, range(10, 15), rate=1)
    assert merged.numbers.tolist() == [10, 11, 12, 13]
    assert merged.values[:, 0] == pytest.approx([9, 3, 9, 7], abs=0.01)
    assert merged.values[:, 1] == pytest.approx([3.002, 2e6, 1e6, 0])
    assert merged_rows(before, workers, range(10, 15), math.inf).values[0, 0] == 7


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_calibration_finds_the_true_temperature(loss):
    random = np.random.default_rng(0)
    true_scores = 2 * random.normal(size=(20_000, 3))
    if loss == "ova":
        is_true = true_scores - 1 + random.logistic(size=true_scores.shape) > 0
    else:
        is_true = np.eye(3, dtype=bool)[(true_scores + random.gumbel(size=(20_000, 3))).argmax(1)]
    assessment = assess(Scored((4 * true_scores).astype(np.float32), is_true), loss)
    assert assessment.scale == pytest.approx(0.25, abs=0.015)
    assert assessment.shift == pytest.approx(-1 if loss == "ova" else 0, abs=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "team", "window": 3}, "--window is for word vectors"),
        ({"label": "team", "update": "words"}, "--update is for word vectors"),
        ({"word_ngrams": 2}, "--word-ngrams is for a classifier"),
    ],
)
def test_settings_of_the_other_kind_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Settings(**settings)
