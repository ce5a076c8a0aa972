import pytest

from sisg_spark import SisgError
from sisg_spark.sources.listing import list_files
from sisg_spark.storage.location import Location

NAMES = ["a.txt", "b, ü [1].TXT", "day=1/c.txt", "day=2/deep/d.txt", "model/manifest.json"]


@pytest.fixture
def listed(tmp_path):
    for name in [*NAMES, "_SUCCESS", ".a.txt.crc", "_temporary/e.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")

    def listed(pattern):
        ours = [Location.of(tmp_path / "model")]
        files = list_files([Location.of(tmp_path / pattern)], ours)
        return sorted(file.location.path.removeprefix(f"{tmp_path}/") for file in files)

    return listed


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        (".", NAMES[:4]),
        ("b, ü [1].TXT", ["b, ü [1].TXT"]),
        ("**/*", NAMES[:4]),
        ("*.txt", ["a.txt"]),
        ("day=?", NAMES[2:4]),
        ("**/*.txt", ["a.txt", *NAMES[2:4]]),
        ("{a.txt,day=1}", ["a.txt", "day=1/c.txt"]),
        ("_temporary/e.txt", ["_temporary/e.txt"]),
    ],
)
def test_patterns(listed, pattern, names):
    assert listed(pattern) == names


def test_hidden_text_is_mentioned_but_bookkeeping_is_not(listed, caplog):
    listed(".")
    [warning] = caplog.messages
    assert "1 hidden file(s)" in warning
    assert "_temporary/e.txt" in warning


def test_a_glob_that_matches_nothing_is_refused(listed):
    with pytest.raises(SisgError, match=r"\*\.csv does not exist"):
        listed("*.csv")
