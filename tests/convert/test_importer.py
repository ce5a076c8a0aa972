"""Real fastText files: those that gensim ships for its own tests, and ones trained here."""

import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath

import sisg_spark
from sisg_spark.convert import bin_reader
from tests.support.commands import sisg


def imported(file, tmp_path):
    outcome = sisg("import", file, "--output", tmp_path / "model", "--overwrite")
    assert outcome.code == 0, outcome.err
    return sisg_spark.load(tmp_path / "model"), outcome.err


def refusal(file, tmp_path):
    code, _, err = sisg("import", file, "--output", tmp_path / "model")
    assert (code, list(tmp_path.glob("model*"))) == (2, [])
    assert str(file) in err
    return err


@pytest.fixture(scope="module")
def fasttext():
    return pytest.importorskip("fasttext")


@pytest.mark.parametrize("name", ["lee_fasttext", "lee_fasttext_new", "crime-and-punishment"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_old_and_new_bins_give_gensims_vectors(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(bin_reader, "_PASS_FLOATS", 700)  # many passes, as for a large model
    (tmp_path / "file").write_bytes(pack(Path(datapath(f"{name}.bin")).read_bytes()))
    model, _ = imported(tmp_path / "file", tmp_path)
    peer = load_facebook_vectors(datapath(f"{name}.bin"))
    assert model.words == peer.index_to_key
    words = [word for word in model.words if word != "</s>"] + ["Unseen!", "приветик"]
    np.testing.assert_allclose(model.vectors(words), peer[words], atol=1e-5)


def test_invalid_words_keep_their_rows_in_and_out(fasttext, corpus, tmp_path):
    (tmp_path / "text").write_bytes(
        corpus.read_bytes().replace(b"cello", b"c\xe9ll\x80\x80\x80\x80o")
    )
    # With fewer threads, this fastText leaves part of its input matrix uninitialised.
    options = {"dim": 10, "bucket": 5000, "epoch": 1, "thread": 12, "verbose": 0}
    peer = fasttext.train_unsupervised(str(tmp_path / "text"), **options)
    peer.save_model(str(tmp_path / "peer.bin"))
    model, err = imported(tmp_path / "peer.bin", tmp_path)
    assert "1 word(s) are not valid UTF-8" in err
    assert model.words == peer.get_words(on_unicode_error="backslashreplace")
    raw = [
        word.encode(errors="surrogateescape") for word in peer.get_words(False, "surrogateescape")
    ]
    expected = [peer.get_word_vector(word) for word in raw]
    np.testing.assert_allclose(model.vectors(model.words), expected, atol=1e-5)

    sisg("export", tmp_path / "model", "--output", tmp_path / "again.bin")
    again = fasttext.load_model(str(tmp_path / "again.bin"))
    np.testing.assert_allclose([again[word] for word in model.words], expected, atol=1e-5)


def test_supervised_and_quantised_files_are_refused(fasttext, corpus, tmp_path):
    assert "supervised" in refusal(datapath("pang_lee_polarity_fasttext.bin"), tmp_path)
    lines = [f"__label__{n % 2} word{n}" for n in range(300)]
    (tmp_path / "text").write_text("\n".join(lines))
    classifier = fasttext.train_supervised(str(tmp_path / "text"), dim=10, thread=12, verbose=0)
    classifier.quantize()
    classifier.save_model(str(tmp_path / "small.ftz"))
    assert "quantised" in refusal(tmp_path / "small.ftz", tmp_path)


@pytest.mark.parametrize("length", [10, 70, 3000, 100_000, -1])
def test_a_truncated_bin_is_refused(tmp_path, length):
    (tmp_path / "cut.bin").write_bytes(Path(datapath("lee_fasttext_new.bin")).read_bytes()[:length])
    assert "truncated" in refusal(tmp_path / "cut.bin", tmp_path)


@pytest.mark.parametrize(
    "resave",
    [
        bytes,
        gzip.compress,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n",
        lambda text: text.partition(b"\n")[2].rstrip(),
    ],
    ids=["plain", "gzipped", "Windows", "no header"],
)
def test_a_vec(tmp_path, resave):
    source = datapath("crime-and-punishment.vec")
    (tmp_path / "file.vec").write_bytes(resave(Path(source).read_bytes()))
    model, _ = imported(tmp_path / "file.vec", tmp_path)
    peer = KeyedVectors.load_word2vec_format(source)
    assert model.words == peer.index_to_key
    np.testing.assert_array_equal(model.vectors(model.words), peer.vectors)
    assert not model.vectors(["unseen"]).any()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"4 2\na 1 2\nb 3 4\n", "declares 4 words, and it has 2"),
        (b"a 1 2\n" * 50 + b"b 3\n" * 11, "line 51: expected a word and 2 finite numbers"),
        (b"2 2\na \0\0\x80?\0\0\0@b \0\0", "truncated or damaged in row 2"),
        (gzip.compress(b"a.vec".ljust(257, b"\0") + b"ustar\00000"), "a tar or a nested archive"),
        (b"PK\3\4 cut short", "a zip archive that cannot be read"),
        (b"20 4 3 6 2 2166136261 < >\n0 1 2 3 4\n", "floret"),
        (struct.pack("<2i11i3id", 793712314, 12, 4, *[2] * 12, 100, 1e-4), "floret"),
        (b"1 2\na 1 nan\n", "line 2"),
        (b"just some prose\n", "line 1"),
        (b"", "neither"),
    ],
)
def test_a_bad_vec_is_refused(tmp_path, content, message):
    (tmp_path / "bad.vec").write_bytes(content)
    assert message in refusal(tmp_path / "bad.vec", tmp_path)


def test_a_repeated_word_keeps_its_first_vector_and_a_vec_has_no_counts(tmp_path):
    (tmp_path / "a.vec").write_text("3 2\ncat 1 0\ndog 0 1\ncat 1 1\n")
    model, err = imported(tmp_path / "a.vec", tmp_path)
    assert (model.words, model.vectors(["cat"]).tolist()) == (["cat", "dog"], [[1, 0]])
    assert "1 duplicate word(s)" in err
    assert "no counts" in sisg("nearest", tmp_path / "model", "cat", "--min-count", 1).err


@pytest.mark.parametrize(
    ("declared", "flawed", "warning"),
    [
        (3, "", "declares 3 words, and it has 2"),
        (3, " 0.3 0.4\n", "Skipped 1 row(s)"),
        (3, "windows 10 0.3 0.4\n", "line 3: expected a word and 2 finite numbers"),
        (3, "b nan 1\n", "line 3"),
        (3, "b 1e20 1\n", "line 3"),
    ],
)
def test_a_small_flaw_costs_its_row_and_a_warning(tmp_path, declared, flawed, warning):
    (tmp_path / "a.vec").write_text(f"{declared} 2\ncafé 1 2\n{flawed}new york 3 4\n")
    model, err = imported(tmp_path / "a.vec", tmp_path)
    assert (model.words, model.vectors(model.words).tolist()) == (
        ["café", "new york"],
        [[1, 2], [3, 4]],
    )
    assert warning in err


def test_flaws_at_the_top_and_many_numbered_phrases_cost_only_their_rows(tmp_path):
    flawed = ["a 1"] * 5 + [f"windows {n} 1 2" for n in range(99)]
    good = [f"word{n} 1 2" for n in range(200)]
    (tmp_path / "a.vec").write_text(
        "\n".join(["new york 1 2", *flawed[:5], *good, *flawed[5:], ""])
    )
    model, err = imported(tmp_path / "a.vec", tmp_path)
    assert (model.words[0], len(model.words)) == ("new york", 201)
    assert "Skipped 104 row(s)" in err


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
def test_a_binarys_words_may_be_phrases(tmp_path, end):
    phrases = ["new york", "the big cat", "New York City", "route 66", "la côte", "a b"]
    words = [f"{phrase}{n or ''}" for n in range(500) for phrase in ("cat", *phrases)]
    vectors = np.random.default_rng(0).normal(size=(len(words), 20)).astype("<f4")
    rows = [f"{w} ".encode() + v.tobytes() + end for w, v in zip(words, vectors, strict=True)]
    (tmp_path / "a.bin").write_bytes(f"{len(words)} 20\n".encode() + b"".join(rows))
    model, _ = imported(tmp_path / "a.bin", tmp_path)
    assert model.words == words
    np.testing.assert_array_equal(model.vectors(words), vectors)


def test_word2vecs_binary_in_and_out(tmp_path):
    source = datapath("euclidean_vectors.bin")
    model, _ = imported(source, tmp_path)
    sisg("export", tmp_path / "model", "--output", tmp_path / "again.w2v")
    for file in (source, tmp_path / "again.w2v"):
        peer = KeyedVectors.load_word2vec_format(file, binary=True)
        assert model.words == peer.index_to_key
        np.testing.assert_array_equal(model.vectors(model.words), peer.vectors)
    assert imported(tmp_path / "again.w2v", tmp_path)[0].version == model.version


@pytest.mark.parametrize(
    "name", ["lee_fasttext.vec", "lee_fasttext_new.bin", "euclidean_vectors.bin"]
)
def test_a_zip_gives_the_model_of_its_file(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"__MACOSX/._{name}", "resource fork")
        archive.writestr("README.txt", "about")
        archive.write(datapath(name), f"./folder/licensed_{name}")
    assert (
        imported(tmp_path / "a.zip", tmp_path)[0].version
        == imported(datapath(name), tmp_path)[0].version
    )


def test_a_zips_readme_is_no_rival_to_vectors_in_a_txt(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("README_en.txt", "about")
        archive.writestr("vectors.txt", "cat 1 2\n")
    assert imported(tmp_path / "a.zip", tmp_path)[0].words == ["cat"]


def test_gensims_own_files_are_named_with_the_way_out(tmp_path):
    KeyedVectors.load_word2vec_format(datapath("crime-and-punishment.vec")).save(
        str(tmp_path / "a.kv")
    )
    assert "save_word2vec_format" in refusal(tmp_path / "a.kv", tmp_path)
