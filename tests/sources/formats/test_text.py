"""The executors' side of reading text files, with no Spark."""

import bz2
import codecs
import gzip
import lzma
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark import SisgError
from tests.support import texts
from tests.support.reading import read, shrink_blocks

CLEAN = "\n".join(texts.lines(60)) + "\n"


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


FORMS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "bare CR": CLEAN.replace("\n", "\r").encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "colour codes": CLEAN.replace("cello", "\x1b[1;32mcello\x1b[0m").encode(),
    "UTF-32": CLEAN.encode("utf-32"),
    **{f"U+{ord(space):04X}": CLEAN.replace(" ", space).encode() for space in "\0\xa0\u2009\u3000"},
    "padded xz": b"".join(lzma.compress(x.encode()) + bytes(4) for x in (CLEAN[:77], CLEAN[77:])),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    **{
        f"two {name} members": pack(CLEAN.encode()[:777]) + pack(CLEAN.encode()[777:])
        for name, pack in {
            "gz": gzip.compress,
            "bz2": bz2.compress,
            "xz": lzma.compress,
            "zst": zstd,
        }.items()
    },
}


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form, tokenizer):
    stats, sentences = read(tmp_path, FORMS[form], tokenizer=tokenizer)
    assert sentences == Counter(CLEAN.splitlines())
    assert (stats.tokens, stats.invalid_bytes) == (600, 0)
    assert stats.checksum == read(tmp_path, CLEAN.encode())[0].checksum


@given(
    lines=st.lists(st.lists(st.text("aé한", min_size=1, max_size=3), max_size=30), max_size=8),
    space=st.sampled_from(" \u3000"),
    slots=st.integers(1, 5),
)
def test_cuts_lose_no_word_and_fall_alike_however_a_file_is_read(
    tmp_path_factory, lines, space, slots
):
    content = "\n".join(map(space.join, lines)).encode()
    folder = tmp_path_factory.mktemp("cuts")
    with pytest.MonkeyPatch.context() as patch:
        shrink_blocks(patch, 40)
        _, sentences = read(folder, content, slots)
        assert read(folder, gzip.compress(content), slots)[1] == sentences
    assert Counter(" ".join(sentences.elements()).split()) == Counter(content.decode().split())


def test_a_long_line_is_cut_and_a_long_token_is_counted(tmp_path):
    stats, sentences = read(tmp_path, ("a " * 2100 + "é" * 257 + " " + "é" * 256).encode())
    assert sorted(len(text.split()) for text in sentences.elements()) == [101, 1000, 1000]
    assert (stats.tokens, stats.overlong_tokens) == (2102, 1)


def test_a_few_invalid_bytes_are_replaced_and_counted(tmp_path):
    stats, sentences = read(tmp_path, CLEAN.encode() + b"one\xfftwo \xc3 \x80\n")
    assert (stats.invalid_bytes, stats.invalid_in) == (3, [str(tmp_path / "text")])
    assert sentences["one two"] == 1


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1252", "the café was closed so we went to the station and took the next train"),
        ("koi8-r", "вчера мы ходили в кино"),
        ("cp949", "어제 우리는 영화를 보러 갔다"),
        ("utf-16-le", "no mark here"),
        ("utf-16-be", "вчера мы ходили в кино"),
    ],
)
def test_another_encoding_is_refused_and_the_suggested_fix_works(tmp_path, encoding, line):
    content = f"{line}\n".encode(encoding) * 20
    with pytest.raises(SisgError, match=f"{tmp_path}/text .*--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=encoding)[1] == {line: 20}


def test_only_a_mark_comes_before_the_encoding_that_is_named(tmp_path):
    content = "学 校".encode("gbk")  # these bytes are valid UTF-8 too
    assert read(tmp_path, content, encoding="gbk")[1] == {"学 校": 1}
    assert read(tmp_path, "学 校".encode("utf-8-sig"), encoding="gbk")[1] == {"学 校": 1}


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_truncated_archive_is_named(tmp_path, pack):
    with pytest.raises(SisgError, match="text is a truncated or damaged"):
        read(tmp_path, pack(CLEAN.encode())[:-30])


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_damage_in_a_later_member_is_named(tmp_path, pack):
    whole = pack(CLEAN.encode())
    with pytest.raises(SisgError, match="text is a truncated or damaged"):
        read(tmp_path, whole + whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])


@pytest.mark.parametrize(
    ("content", "kind"),
    [(b"%PDF-1.7 text", "binary"), (bytes(range(256)) * 4, "binary"), (b"PK\3\4", "zip")],
    ids=["PDF", "bytes", "zip"],
)
def test_a_binary_file_is_named(tmp_path, content, kind):
    with pytest.raises(SisgError, match=f"text is a {kind}"):
        read(tmp_path, content)
