import os
from collections import Counter
from dataclasses import replace

import pytest

from sisg_spark import Settings, SisgError
from sisg_spark.corpus.reading import Reading
from sisg_spark.sources.formats import FORMATS, format_of
from sisg_spark.sources.listing import list_input
from sisg_spark.storage.location import Location
from tests.support.executors import read_file
from tests.support.reading import sentences_of

NAMES = ["a.txt", "b, ü [1].TXT", "day=1/c.txt", "day=2/deep/d.txt", "model/manifest.json"]


@pytest.fixture
def listed(tmp_path):
    for name in [*NAMES, "_SUCCESS", ".a.txt.crc", "_temporary/e.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")

    def listed(*patterns, **settings):
        paths = [Location.of(tmp_path / pattern) for pattern in patterns]
        ours = [Location.of(tmp_path / "model")]
        listing = list_input(paths, Reading.of(Settings(**settings)), ours)
        listed.skipped = listing.skipped
        files = [file.location.path for each in listing.files for file in each.files]
        return sorted(path.removeprefix(f"{tmp_path}/") for path in files)

    return listed


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        (".", NAMES[:4]),
        ("b, ü [1].TXT", ["b, ü [1].TXT"]),
        ("**/*", NAMES[:4]),
        ("*.txt", ["a.txt"]),
        ("day=?", NAMES[2:4]),
        ("day=[^1]", NAMES[3:4]),
        ("**/*.txt", ["a.txt", *NAMES[2:4]]),
        ("{a.txt,day=1}", ["a.txt", "day=1/c.txt"]),
        ("_temporary/e.txt", ["_temporary/e.txt"]),
    ],
)
def test_patterns(listed, pattern, names):
    assert listed(pattern) == names


def test_hidden_text_and_notes_are_mentioned_but_bookkeeping_is_not(listed, tmp_path):
    for name in ("README.md", "SHA256SUMS"):
        (tmp_path / name).write_text("text")
    assert listed(".") == NAMES[:4]
    assert sorted(file.name for file in listed.skipped) == ["README.md", "SHA256SUMS", "e.txt"]
    assert "README.md" in listed(".", "README.md")


def test_a_file_that_is_being_uploaded_is_skipped(listed, tmp_path):
    (tmp_path / "f.txt._COPYING_").write_text("half of a te")
    assert listed(".") == listed("*") == NAMES[:4]


def test_a_file_is_read_once_however_it_is_named(listed, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "day=1")
    assert len(listed(".", "a.txt", "*.txt", "link")) == 4


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("absent")])
def test_a_pipe_or_a_broken_link_is_named(listed, tmp_path, make):
    make(tmp_path / "odd.txt")
    with pytest.raises(SisgError, match=r"odd\.txt is a pipe, a device or a broken link"):
        listed(".")


def test_one_input_has_one_format(listed, tmp_path):
    (tmp_path / "day=1" / "e.csv").write_text("text")
    with pytest.raises(SisgError, match=r"one format, but .*c\.txt is text and .*e\.csv is csv"):
        listed("day=1")
    assert listed("*/*.csv", "a.txt", column="text") == ["a.txt", "day=1/e.csv"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_known_by_its_name_and_its_suffixes(name):
    assert bool(FORMATS[name].reader) != bool(FORMATS[name].loader)
    for word in (name, *FORMATS[name].suffixes):
        assert format_of([Location.of("/data/a.b")], given=word) == name
        assert format_of([Location.of(f"/data/a.b.{word.upper()}.gz")], given=None) == name


def test_an_unknown_format_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    reading = replace(Reading.of(Settings()), format="avro")
    with pytest.raises(SisgError, match=r"--format must be one of text, csv, .*not 'avro'"):
        list_input([Location.of(tmp_path)], reading, [])


@pytest.mark.parametrize("flag", [{"header": False}, {"delimiter": ";"}])
def test_a_flag_that_cannot_apply_is_refused(listed, flag):
    with pytest.raises(SisgError, match=f"--{min(flag)} cannot apply: the input is text"):
        listed("a.txt", **flag)


@pytest.mark.parametrize("files", [2, 40])
def test_files_may_not_disagree_about_which_column_is_the_text(tmp_path, files):
    (tmp_path / "in").mkdir()
    for number in range(files):
        row = "1,,a b" if number != 1 else "1,ann@example.com,"
        (tmp_path / "in" / f"{number:02}.csv").write_text(f"id,email,comment\n{row}\n")
    with pytest.raises(SisgError, match=r"email.*comment.*--column"):
        read_file(tmp_path / "in", Reading.of(Settings()), Location.of(tmp_path))
    stats = read_file(
        tmp_path / "in", Reading.of(Settings(column="comment")), Location.of(tmp_path)
    )
    assert sentences_of(tmp_path, stats) == Counter({"a b": files - 1})


def test_a_column_of_plain_text_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("id,body\n1,a b\n")
    with pytest.raises(SisgError, match=r"--format csv, has no column 'body'"):
        read_file(tmp_path / "a.txt", Reading.of(Settings(column="body")), Location.of(tmp_path))


def test_a_glob_that_matches_nothing_is_refused(listed):
    with pytest.raises(SisgError, match=r"\*\.csv does not exist"):
        listed("*.csv")


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"a.csv": "id,text\n1,a b\n", "b.csv": 'id,text\n9,"c; d"\n'}, {}),
        ({"a.csv": "id,text\n1,a b\n", "b.csv": "id,Text\n9,c d\n"}, {}),
        ({"a.csv": "# id,kind,text\n1,image,a b\n2,text,c d\n"}, {"column": "text"}),
        ({"a.csv": "# exported today\n0,a b\n1,c d\n"}, {}),
        ({"a.csv": "id,text\n1,a b\n", "b.csv": "Of May\n\ntext;id\nc d;9\n"}, {}),
        ({"lang=raw/a.csv": "id,lang\n1,a b\n2,c d\n"}, {}),
    ],
)
def test_a_folder_reads_as_one_table(tmp_path, files, settings):
    for name, content in files.items():
        file = tmp_path / "in" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
    named = file.parent if "=" in name else tmp_path / "in"
    stats = read_file(named, Reading.of(Settings(**settings)), Location.of(tmp_path))
    assert sentences_of(tmp_path, stats) == Counter(["a b", "c d"])


def test_a_column_that_is_words_in_any_file_may_be_the_text(tmp_path):
    (tmp_path / "a.csv").write_text("author,comment\nann,a b\n")
    (tmp_path / "b.csv").write_text("author,comment\nbob,!!\n")
    with pytest.raises(SisgError, match=r"several columns of text \(author, comment\)"):
        read_file(tmp_path, Reading.of(Settings()), Location.of(tmp_path))
