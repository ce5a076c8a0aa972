"""Training and scoring must find the same labels in a file."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sisg_spark import Settings, UsageError
from sisg_spark.corpus.reading import Reading
from sisg_spark.evaluation.label_scores import LabelledSet
from sisg_spark.sources.local_rows import read_labelled
from sisg_spark.storage.location import Location
from tests.support import texts
from tests.support.executors import read_file
from tests.support.reading import shrink_blocks

# Each column's values in three records, and how many rows then have each label.
COLUMNS = {
    "mixed": (["a", ["a", "b"], "[0,5]"], {"a": 2, "b": 1, "[0,5]": 1}),
    "dates": (["2026-01-01", "2026-01-02", None], {"2026-01-01": 1, "2026-01-02": 1}),
    "floats": ([1, 12345678.0, 0.0001], {"1.0": 1, "1.2345678E7": 1, "1.0E-4": 1}),
    "codes": ([7, "7", True], {"7": 2, "true": 1}),
}


@pytest.fixture
def records(tmp_path):
    rows = [{name: values[n] for name, (values, _) in COLUMNS.items()} for n in range(3)]
    (tmp_path / "rows.json").write_text(json.dumps([row | {"text": "a cello"} for row in rows]))
    return tmp_path / "rows.json"


def scored(file, **settings):
    return LabelledSet.of("set", read_labelled(Location.of(file), Reading.of(Settings(**settings))))


@pytest.mark.parametrize("column", COLUMNS)
def test_the_labels_that_scoring_finds_in_json(records, column):
    names, ids = scored(records, column="text", label=column).labels
    assert Counter(names.take(ids.values).to_pylist()) == COLUMNS[column][1]


@pytest.mark.slow
@pytest.mark.oldest
@pytest.mark.parametrize("column", COLUMNS)
def test_the_labels_that_training_finds_in_json(stats_of, records, column):
    assert stats_of([records], column="text", label=column).labels == COLUMNS[column][1]


@pytest.mark.parametrize("slots", [1, 3])
def test_a_line_that_is_longer_than_a_block_keeps_its_label(tmp_path, monkeypatch, slots):
    rows = [("cello " * words, [f"n{words}"]) for words in (1, 200, 3, 50, 2)]
    file = texts.write_labelled(tmp_path / "rows.txt", rows)
    shrink_blocks(monkeypatch, 128)
    reading = Reading.of(Settings(supervised=True))
    stats = read_file(file, reading, Location.of(tmp_path), slots=slots)
    assert (stats.rows, stats.labelled_rows, stats.unlabelled_rows, stats.tokens) == (5, 5, 0, 256)


def test_a_line_of_spaces_is_no_row(tmp_path):
    file = texts.write(tmp_path / "rows.txt", ["__label__a cello", "  ", "piano"])
    assert scored(file, supervised=True).unlabelled == 1


def test_scoring_reaches_into_arrays_of_structs_and_follows_the_encoding(tmp_path):
    turns = [[{"says": b"a caf\xe9"}, {"says": b"yes"}], None, [{"says": b"no"}]]
    pq.write_table(pa.table({"turns": turns, "team": ["a", "b", "c"]}), tmp_path / "a.parquet")
    found = scored(tmp_path / "a.parquet", column="turns.says", label="team", encoding="cp1252")
    assert found.texts.cast(pa.string()).to_pylist() == ["a café yes", "", "no"]


def test_scoring_refuses_a_streams_folder_whose_log_it_cannot_read(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    texts.write(tmp_path / "part-0.txt", ["__label__a cello"])
    with pytest.raises(UsageError, match="has a log of the files that count"):
        scored(tmp_path, supervised=True)
