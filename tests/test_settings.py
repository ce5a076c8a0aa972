import numpy as np
import pytest

from sisg_spark import Settings, SisgError
from sisg_spark.settings import RULES, read_settings_file


def test_defaults_are_the_papers():
    paper = {"dim": 300, "window": 5, "negatives": 5, "epochs": 5, "lr": 0.05, "min_count": 5}
    paper |= {"frequent_threshold": 1e-4, "minn": 3, "maxn": 6, "buckets": 2_000_000}
    assert Settings() == Settings(**paper)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dim": 0}, "dim must be a whole number from 1 to 4,096, not 0"),
        ({"dim": 1.5}, "dim must be a whole number"),
        ({"dim": True}, "dim must be a whole number"),
        ({"dim": None}, "dim must be a whole number"),
        ({"lr": float("nan")}, "lr must be a number"),
        ({"merge": "sum"}, "merge must be one of curvature, mean"),
        ({"minn": 7}, r"minn \(7\) must not be above maxn \(6\)"),
        ({"buckets": 0}, "buckets must be above 0"),
        ({"encoding": "klingon"}, "encoding 'klingon' is unknown"),
        ({"encoding": "zip"}, "encoding 'zip' is unknown"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, message):
    with pytest.raises(SisgError, match=message):
        Settings(**values)


def test_values_are_stored_as_plain_types(tmp_path):
    settings = Settings(dim=np.int64(8), workers="auto", work_dir=tmp_path)
    assert (type(settings.dim), settings.workers, settings.work_dir) == (int, None, str(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    text = line_end.join(["# café", "min-count = 2", "max_vocab = 9", 'workers = "auto"'])
    values = read_settings_file("a.toml", text.encode(encoding), RULES)
    assert values == {"min_count": 2, "max_vocab": 9, "workers": None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "a.toml: unknown setting 'epoch'. Did you mean epochs?"),
        ('dim = "big"', "a.toml: dim must be a whole number"),
        ("min-count = 0", "a.toml: min-count must be a whole number from 1"),
        ("min-count = 1\nmin_count = 2", "min_count is set twice"),
        ("dim: 3", "a.toml is not valid TOML.*line 1"),
    ],
)
def test_a_bad_file_names_the_key(text, message):
    with pytest.raises(SisgError, match=message):
        read_settings_file("a.toml", text.encode(), RULES)
