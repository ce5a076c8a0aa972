"""Serving fastText's own classifiers. The fasttext package is the oracle."""

import gzip
import pickle
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sisg_spark
from sisg_spark import UsageError
from tests.support import texts
from tests.support.commands import sisg

ODD = [
    "",
    " ",
    "unseen wordz",
    "a\tb\vc\fd\re\0f",
    "__label__music cello",
    "x" * 300,
    *("cellé"[: 4 + n % 2] * n for n in range(12, 18)),
    *("o" * n for n in range(61, 66)),
    "é😀\xa0北京",
]
TEXTS = [text for text, _ in texts.labelled(300, seed=1, several=True)] + ODD
TEXTS.append(" ".join(TEXTS[:100]))
NGRAMS = {"wordNgrams": 3, "minn": 1, "maxn": 4}


@pytest.fixture(scope="module")
def trained(fasttext, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    chance = random.Random(0)
    rows = [  # Quantising the outputs takes 256 labels.
        (text, [*labels, f"{labels[0]}{chance.randrange(80)}"])
        for text, labels in texts.labelled(2000, rare_words=100)
    ]
    file = texts.write_labelled(folder / "rows.txt", rows)

    def trained(path, quantised=None, **options):
        # With fewer than ten threads, fastText leaves some of its weights unset.
        options = {"dim": 11, "bucket": 3000, "epoch": 2, "lr": 0.5, "thread": 12} | options
        model = fasttext.train_supervised(str(file), verbose=0, **options)
        if quantised is not None:
            model.quantize(**quantised)
        model.save_model(str(path))
        return fasttext.load_model(str(path))

    return trained


@pytest.fixture(scope="module")
def small_file(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "model.ftz"
    trained(path, {"cutoff": 300, "qnorm": True, "dsub": 6}, **NGRAMS)
    return path


def assert_agree(ours, peer, inputs, k=3):
    """Rounding may put a score on the other side of a step of the sigmoid, or of a near tie."""
    differing = []
    for text, own, *theirs in zip(
        inputs, ours.predict(inputs, k), *peer.predict(inputs, k), strict=True
    ):
        labels = [f"__label__{label}" for label, _ in own]
        chances = [chance for _, chance in own]
        if labels != list(theirs[0]) or not np.allclose(chances, theirs[1], rtol=0, atol=1e-4):
            differing.append((text, own, theirs))
        assert all(0 <= chance <= 1 for chance in chances)
    assert len(differing) <= len(inputs) // 100, differing[0]
    assert not {text for text, *_ in differing} >= set(ODD[:3])


@pytest.mark.parametrize(
    ("options", "quantised"),
    [
        ({"loss": "softmax"}, None),
        ({"loss": "hs", **NGRAMS}, None),
        ({"loss": "ova", "wordNgrams": 2}, None),
        ({"loss": "ns", "minn": 3, "maxn": 4}, None),
        ({"loss": "softmax", "wordNgrams": 2, "bucket": 100}, {"dsub": 4, "qout": True}),
        ({"loss": "hs", **NGRAMS}, {"cutoff": 300, "qnorm": True, "dsub": 6}),
    ],
    ids=["softmax", "hs", "ova", "ns", "quantised", "pruned"],
)
def test_a_file_and_its_import_give_fasttexts_answers(trained, tmp_path, options, quantised):
    peer = trained(tmp_path / "peer.bin", quantised, **options)
    assert sisg("import", tmp_path / "peer.bin", "--output", tmp_path / "model").code == 0
    from_file, imported = (
        sisg_spark.load(tmp_path / "peer.bin"),
        sisg_spark.load(tmp_path / "model"),
    )
    assert [f"__label__{label}" for label in from_file.labels] == peer.labels
    assert_agree(from_file, peer, TEXTS)
    assert imported.predict(TEXTS, 3) == from_file.predict(TEXTS, 3)

    exported = sisg("export", tmp_path / "model", "--output", tmp_path / "again.bin")
    if quantised and "cutoff" in quantised:
        assert "pruned" in exported.err
    else:
        assert sisg_spark.load(tmp_path / "again.bin").predict(TEXTS) == from_file.predict(TEXTS)


def test_the_language_identifier(fasttext, language_identifier):
    ours = sisg_spark.load(language_identifier)
    sentences = {"de": "Das ist ein Satz.", "ru": "Это предложение.", "ja": "これは文です。"}
    assert [found[0][0] for found in ours.predict(sentences.values())] == list(sentences)
    assert len(ours.labels) == 176
    assert_agree(ours, fasttext.load_model(str(language_identifier)), TEXTS)


def test_what_fasttext_trips_over(small_file):
    model = sisg_spark.load(small_file)
    plain, *others, nothing, bad = model.predict(
        [
            "cello piano",
            "cello\npiano\r\n",
            "cello </s> piano",
            "__label__x cello piano",
            None,
            b"\x80\xff\xc3",
        ]
    )
    assert others == [plain] * 3
    assert nothing == []
    assert len(bad) == 1
    assert model.predict([["cello", "piano"]]) == [plain]
    assert model.predict([]) == []
    assert model.predict(["cello"], k=0) == [[]]
    assert len(model.predict(["cello"], k=10**12)[0]) == len(model.labels)


def test_a_long_text_loses_no_precision(trained, tmp_path):
    trained(tmp_path / "model.bin")
    model = sisg_spark.load(tmp_path / "model.bin")
    [[(label, chance)], [long]] = model.predict(["cello " * 10_000, "cello " * 2_000_000])
    assert long == (label, pytest.approx(chance, abs=2e-3))


def test_threads_pickles_and_a_compressed_file(small_file, tmp_path):
    model = sisg_spark.load(small_file)
    expected = model.predict(TEXTS)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, [TEXTS] * 8)) == [expected] * 8
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS) == expected
    (tmp_path / "model.ftz.gz").write_bytes(gzip.compress(small_file.read_bytes()))
    assert sisg_spark.load(tmp_path / "model.ftz.gz").version == model.version


def test_version_11_has_no_character_ngrams(trained, fasttext, tmp_path):
    trained(tmp_path / "model.bin", **NGRAMS)
    with open(tmp_path / "model.bin", "r+b") as file:
        file.seek(4)
        file.write(struct.pack("<i", 11))
    peer = fasttext.load_model(str(tmp_path / "model.bin"))
    assert_agree(sisg_spark.load(tmp_path / "model.bin"), peer, TEXTS)


def test_a_cut_or_damaged_file_gives_an_error_or_an_answer(small_file, tmp_path):
    content, chance = small_file.read_bytes(), random.Random(0)
    for size in [0, 3, 40, *chance.sample(range(len(content)), 40), len(content) - 1]:
        (tmp_path / "cut.ftz").write_bytes(content[:size])
        with pytest.raises(UsageError, match=r"truncated|not a finished model"):
            sisg_spark.load(tmp_path / "cut.ftz")

    refused = 0
    for place in [*range(0, 92, 4), *chance.sample(range(len(content) - 4), 30)]:
        (tmp_path / "bad.ftz").write_bytes(
            content[:place] + b"\xff\xff\xff\x7f" + content[place + 4 :]
        )
        try:
            assert len(sisg_spark.load(tmp_path / "bad.ftz").predict(TEXTS[:5])) == 5
        except UsageError:
            refused += 1
    assert refused > 10


def test_other_files_are_refused(model_path, corpus, tmp_path):
    assert sisg("export", model_path, "--output", tmp_path / "words.vec").code == 0
    for file in (corpus, tmp_path / "words.vec"):
        with pytest.raises(UsageError, match="sisg import"):
            sisg_spark.load(file)


def test_the_cache_makes_room_across_kinds_of_model(small_file, model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("SISG_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("SISG_CACHE_SIZE", "1")
    sisg_spark.load(shutil.copy(small_file, tmp_path / "copy.ftz"))
    version = sisg_spark.load(model_path).version
    assert {file.parent.name[:16] for file in tmp_path.rglob("*.npy")} == {version}
