"""Real fastText files: those that gensim ships for its own tests, and ones trained here."""

import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from gensim.test.utils import datapath

import sisg_spark
from sisg_spark.convert import bin_reader
from tests.support.commands import sisg


@pytest.mark.parametrize("name", ["lee_fasttext", "lee_fasttext_new", "crime-and-punishment"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_old_and_new_bins_give_gensims_vectors(imported, tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(bin_reader, "_PASS_FLOATS", 700)  # many passes, as for a large model
    (tmp_path / "file").write_bytes(pack(Path(datapath(f"{name}.bin")).read_bytes()))
    model = imported(tmp_path / "file")
    peer = load_facebook_vectors(datapath(f"{name}.bin"))
    assert model.words == peer.index_to_key
    words = [word for word in model.words if word != "</s>"] + ["Unseen!", "приветик"]
    np.testing.assert_allclose(model.vectors(words), peer[words], atol=1e-5)


def test_invalid_words_keep_their_rows_in_and_out(imported, fasttext, corpus, tmp_path):
    text = corpus.read_bytes().replace(b"cello", b"c\xe9ll\x80\x80\x80\x80o")
    (tmp_path / "text").write_bytes(text)
    # With fewer threads, this fastText leaves part of its input matrix uninitialised.
    options = {"dim": 10, "bucket": 5000, "epoch": 1, "thread": 12, "verbose": 0}
    peer = fasttext.train_unsupervised(str(tmp_path / "text"), **options)
    peer.save_model(str(tmp_path / "peer.bin"))
    model = imported(tmp_path / "peer.bin")
    assert model.words == peer.get_words(on_unicode_error="backslashreplace")
    escaped = peer.get_words(on_unicode_error="surrogateescape")
    expected = [peer.get_word_vector(word.encode(errors="surrogateescape")) for word in escaped]
    np.testing.assert_allclose(model.vectors(model.words), expected, atol=1e-5)

    sisg("export", tmp_path / "model", "--output", tmp_path / "again.bin")
    again = fasttext.load_model(str(tmp_path / "again.bin"))
    np.testing.assert_allclose([again[word] for word in model.words], expected, atol=1e-5)


@pytest.mark.parametrize("length", [10, 70, 3000, 100_000, -1])
def test_a_truncated_bin_is_refused(refusal, tmp_path, length):
    (tmp_path / "cut.bin").write_bytes(Path(datapath("lee_fasttext_new.bin")).read_bytes()[:length])
    assert "truncated" in refusal(tmp_path / "cut.bin")


@pytest.mark.parametrize(
    "resave",
    [
        bytes,
        gzip.compress,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n",
        lambda text: text.partition(b"\n")[2],
    ],
    ids=["plain", "gzipped", "Windows", "no header"],
)
def test_a_vec(imported, tmp_path, resave):
    source = datapath("crime-and-punishment.vec")
    (tmp_path / "file.vec").write_bytes(resave(Path(source).read_bytes()))
    model = imported(tmp_path / "file.vec")
    peer = KeyedVectors.load_word2vec_format(source)
    assert model.words == peer.index_to_key
    np.testing.assert_array_equal(model.vectors(model.words), peer.vectors)
    assert not model.vectors(["unseen"]).any()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 2\na \0\0\x80?\0\0\0@", "declares 2 words, and it has 1, up to row 1"),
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
def test_a_bad_vec_is_refused(refusal, tmp_path, content, message):
    (tmp_path / "bad.vec").write_bytes(content)
    assert message in refusal(tmp_path / "bad.vec")


def test_a_vec_has_no_counts(imported, tmp_path):
    imported(datapath("crime-and-punishment.vec"))
    assert "no counts" in sisg("nearest", tmp_path / "model", "cat", "--min-count", 1).err


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
def test_a_binarys_words_may_be_phrases(imported, tmp_path, end):
    phrases = ["new york", "the big cat", "New York City", "route 66", "la côte", "a b"]
    words = []
    for suffix in ["", *range(1, 500)]:
        words += [f"{phrase}{suffix}" for phrase in ("cat", *phrases)]
    vectors = np.random.default_rng(0).normal(size=(len(words), 20)).astype("<f4")
    pairs = zip(words, vectors, strict=True)
    rows = [f"{word} ".encode() + vector.tobytes() + end for word, vector in pairs]
    (tmp_path / "a.bin").write_bytes(f"{len(words)} 20\n".encode() + b"".join(rows))
    model = imported(tmp_path / "a.bin")
    assert model.words == words
    np.testing.assert_array_equal(model.vectors(words), vectors)


def test_word2vecs_binary_in_and_out(imported, tmp_path):
    source = datapath("euclidean_vectors.bin")
    model = imported(source)
    sisg("export", tmp_path / "model", "--output", tmp_path / "again.w2v")
    for file in (source, tmp_path / "again.w2v"):
        peer = KeyedVectors.load_word2vec_format(file, binary=True)
        assert model.words == peer.index_to_key
        np.testing.assert_array_equal(model.vectors(model.words), peer.vectors)
    assert imported(tmp_path / "again.w2v").version == model.version


@pytest.mark.parametrize(
    "name", ["lee_fasttext.vec", "lee_fasttext_new.bin", "euclidean_vectors.bin"]
)
def test_a_zip_gives_the_model_of_its_file(imported, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"__MACOSX/._{name}", "resource fork")
        archive.writestr("README.txt", "about")
        archive.write(datapath(name), f"./folder/licensed_{name}")
    assert imported(tmp_path / "a.zip").version == imported(datapath(name)).version


def test_a_zips_readme_is_no_rival_to_vectors_in_a_txt(imported, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("README_en.txt", "about")
        archive.writestr("vectors.txt", "cat 1 2\n")
    assert imported(tmp_path / "a.zip").words == ["cat"]


def test_gensims_own_files_are_named_with_the_way_out(refusal, tmp_path):
    peer = KeyedVectors.load_word2vec_format(datapath("crime-and-punishment.vec"))
    peer.save(str(tmp_path / "a.kv"))
    assert "save_word2vec_format" in refusal(tmp_path / "a.kv")


def test_a_text_is_split_as_fasttext_splits_it(imported, fasttext, tmp_path):
    text = "10\xa0000 km\u2009h\ta\u3000b\vc\x85d\fe\u2028f\rg\x1fh \xa0 Don’t,"
    (tmp_path / "text").write_bytes(f"{text}\n".encode() * 20)
    options = {"dim": 10, "bucket": 5000, "epoch": 1, "thread": 12, "verbose": 0}
    peer = fasttext.train_unsupervised(str(tmp_path / "text"), **options)
    peer.save_model(str(tmp_path / "peer.bin"))
    model = imported(tmp_path / "peer.bin")
    assert model.tokens(f"{text}\0unseen") == fasttext.tokenize(f"{text}\0unseen")
    text += " un\xa0seen"
    expected = peer.get_sentence_vector(text)
    np.testing.assert_allclose(model.text_vectors([text])[0], expected, atol=1e-5)


def test_gensims_bin_is_sorted_by_count_after_an_update(imported, tmp_path, monkeypatch):
    monkeypatch.setattr(bin_reader, "_PASS_FLOATS", 24)  # three words at a time
    old = [["tea"] * 9 + ["milk"] * 7 + ["sugar"] * 5 + ["cup"] * 2]
    new = [["coffee"] * 30 + ["cup"] * 20 + ["beans"] * 6 + ["mug"]]
    peer = FastText(old, vector_size=8, min_count=1, bucket=50, sample=0, workers=1)
    peer.build_vocab(new, update=True)
    peer.train(new, total_examples=1, epochs=5)
    save_facebook_model(peer, str(tmp_path / "peer.bin"))
    assert peer.wv.index_to_key[0] == "tea"

    model = imported(tmp_path / "peer.bin")
    assert model.words == ["coffee", "cup", "tea", "milk", "beans", "sugar", "mug"]
    np.testing.assert_allclose(model.vectors(model.words), peer.wv[model.words], atol=1e-6)
    assert {word for word, _ in model.nearest("mug", min_count=10)} == {"coffee", "cup"}
    training = pd.read_parquet(tmp_path / "model" / "training")
    rows = [peer.wv.key_to_index[word] for word in training["word"]]
    np.testing.assert_array_equal(np.stack(training["input"]), peer.wv.vectors_vocab[rows])
    np.testing.assert_array_equal(np.stack(training["context"]), peer.syn1neg[rows])


@pytest.mark.parametrize("kind", ["update", "warm_start"])
def test_further_training_splits_as_the_imported_model_does(imported, train_here, tmp_path, kind):
    (tmp_path / "a.vec").write_bytes("2 2\n10\xa0000 1 0\nkm 0 1\n".encode())
    imported(tmp_path / "a.vec")
    for number, start in enumerate(["model", "next0"]):
        (tmp_path / "text").write_bytes(f"10\xa0000 km Far{number}!\n".encode() * 50)
        output = tmp_path / f"next{number}"
        train_here(tmp_path / "text", output, dim=2, **{kind: tmp_path / start})
    model = sisg_spark.load(output)
    assert set(model.words) == {"10\xa0000", "km", "Far0!", "Far1!"}
    assert model.tokens("10\xa0000 km") == ["10\xa0000", "km"]
