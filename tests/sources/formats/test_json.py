"""JSON as people and programs save it."""

import gzip
import json
import lzma

import pandas as pd
import pytest

from sisg_spark import SisgError
from tests.support import texts
from tests.support.reading import read

pytestmark = pytest.mark.oldest
LINES = texts.lines(40)
ROWS = [{"id": n, "stars": 4.5, "text": line} for n, line in enumerate(LINES)]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FILES = {
    "part-00000": JSON_LINES,
    "export": json.dumps(ROWS, indent=1),
    "utf16-export": JSON_LINES.encode("utf-16"),
    "array.json": json.dumps(ROWS),
    "pretty.json": json.dumps(ROWS, indent=1),
    "pretty-objects.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "windows [1].json": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "joined.jsonl": JSON_LINES.replace("\n", "", 3),
    "joined-by-spaces.jsonl": JSON_LINES.replace("\n", " ", 3),
    "joined-arrays.json": json.dumps(ROWS[:9]) + json.dumps(ROWS[9:]),
    "raw-tab.jsonl": JSON_LINES.replace(LINES[0], LINES[0].replace(" ", "\t")),
    "12:00.jsonl": JSON_LINES,
    "utf16.jsonl": JSON_LINES.encode("utf-16"),
    "rows.ndjson.gz": gzip.compress(JSON_LINES.encode()),
    "misnamed.jsonl": gzip.compress(JSON_LINES.encode()),
    "rows.jsonl.xz": lzma.compress(JSON_LINES.encode()),
    "nested.jsonl": "\n".join(json.dumps({"n": 1, "post": {"body": line}}) for line in LINES),
    "tokens.jsonl": "\n".join(json.dumps({"t": [*line.split(), None, ""]}) for line in LINES),
    "strings.json": json.dumps(LINES),
    "comments.json": json.dumps({"comments": LINES}),
}


@pytest.fixture
def read_json(stats_of, tmp_path):
    def read_json(content, name="a.jsonl", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return stats_of([tmp_path / name], **settings)

    return read_json


@pytest.fixture
def clean(tmp_path):
    return read(tmp_path, "\n".join(LINES))[0].fingerprint


@pytest.mark.parametrize("name", FILES)
def test_every_form_reads_as_the_clean_text(read_json, clean, name):
    assert read_json(FILES[name], name).fingerprint == clean


def test_only_the_files_that_need_it_are_decoded_and_keep_their_partitions(stats_of, tmp_path):
    spoilt = JSON_LINES.encode() + b'{"stars": 5, "text": "one\xfftwo"}\n'
    for day, content in enumerate([JSON_LINES.encode(), spoilt, JSON_LINES.encode()]):
        folder = tmp_path / "my logs" / f"day={day}"
        folder.mkdir(parents=True)
        (folder / "a.jsonl").write_bytes(content)
    stats = stats_of([tmp_path / "my logs"], where="day < 2 AND stars > 4")
    assert (stats.rows, stats.invalid_bytes) == (81, 1)
    assert stats.invalid_in == [f"{tmp_path}/my logs/day=1/a.jsonl"]
    assert len(list(tmp_path.glob("chunks/json-*/*/*.json"))) == 1


def test_the_copies_leave_the_work_folder(train, tmp_path):
    folder = tmp_path / "in" / "day=1"
    folder.mkdir(parents=True)
    (folder / "a.json").write_text(FILES["pretty.json"])
    train(tmp_path / "in", tmp_path / "model", dry_run=True)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_the_encoding_is_the_one_that_is_named(read_json):
    content = '{"text": "вчера мы ходили в кино"}\n'.encode("koi8-r")
    with pytest.raises(SisgError, match=r"a\.jsonl is not all in utf-8"):
        read_json(content)
    assert read_json(content, encoding="koi8-r").first_sentence == ["вчера мы ходили в кино"]


def test_a_malformed_record_is_named_and_not_quoted(read_json):
    with pytest.raises(SisgError, match=r"a\.jsonl, line 41: not a complete JSON") as caught:
        read_json(JSON_LINES + '{"text": "patient zyx')
    assert "zyx" not in str(caught.value)


@pytest.mark.parametrize("after", [', {"text": "c d"}', " c d"])
def test_nothing_that_follows_a_record_on_its_line_is_lost_in_silence(read_json, after):
    with pytest.raises(SisgError, match=r"a\.jsonl, line 41: not a complete JSON"):
        read_json(JSON_LINES + '{"text": "a b"}' + after)


def test_a_fault_in_a_document_is_named_by_its_own_line(read_json):
    with pytest.raises(SisgError, match=r"line 1: .*breaks off in line 3"):
        read_json('[\n{"text": "a b"},\n{"text": "c" d},\n{"text": "e f"}\n]\n', "a.json")


def test_a_file_that_spark_can_read_is_not_copied(read_json, tmp_path):
    content = JSON_LINES + '\n {"text": "a \ufffd }{\\" b"} \n[{"text": "c"}, {"text": "d"}]\n'
    assert read_json(content).rows == len(ROWS) + 3
    assert not list(tmp_path.glob("chunks/json-*"))


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_frame_of_pandas_gets_the_way_to_save_it(read_json, orient, indent):
    with pytest.raises(SisgError, match='orient="records", lines=True'):
        read_json(pd.DataFrame(ROWS).to_json(orient=orient, indent=indent), "a.json")


def test_arrays_of_sentences_are_not_taken_for_tokens(read_json, clean):
    content = "\n".join(json.dumps({"comments": LINES[n::4]}) for n in range(4))
    with pytest.raises(
        SisgError, match=r"comments holds arrays of .* sentences.*--tokenizer words"
    ):
        read_json(content)
    assert read_json(content, tokenizer="words").fingerprint == clean
    assert read_json(content, tokenizer="whitespace").tokens == len(LINES)


def test_short_sentences_are_sentences_too(read_json):
    content = '{"c": ["Great product!", "Too slow."]}\n{"c": ["Love it.", "Fine"]}'
    with pytest.raises(SisgError, match="look like sentences"):
        read_json(content)
    assert read_json(content, tokenizer="words").tokens == 7


@pytest.mark.parametrize(
    "items",
    [
        ["Hi!", "My kettle broke, can you help?", "Sure.", "Thanks!"],
        ["水壶很好。", "送货太慢了。", "我很喜欢。", "不会再买。"],
    ],
)
def test_sentences_with_no_space_are_sentences_too(read_json, items):
    content = "\n".join(json.dumps({"c": items[n::2]}) for n in range(2))
    with pytest.raises(SisgError, match="look like sentences"):
        read_json(content)
    assert read_json(content, tokenizer="words").ready_made_tokens == 0


def test_an_array_of_ids_is_tokens(read_json):
    stats = read_json('{"user": 7, "items": [1234567890123456789, 5, null]}\n' * 3)
    assert (stats.ready_made_tokens, stats.first_sentence) == (6, ["1234567890123456789 5"])


def test_an_array_of_structs_holds_texts_and_not_tokens(read_json, clean):
    chats = [{"via": "web", "turns": [{"role": "user", "says": x}, None]} for x in LINES]
    content = "\n".join(map(json.dumps, chats))
    with pytest.raises(SisgError, match=r"\(turns.role, turns.says, via\).*--column"):
        read_json(content)
    stats = read_json(content, column="turns.says")
    assert (stats.fingerprint, stats.ready_made_tokens) == (clean, 0)


def test_records_that_lack_the_key_get_a_warning(read_json):
    content = '{"id": 1}\n' * 1200 + '{"meta": {"body": "a b"}}\n'
    [warning] = read_json(content, column="meta.body").warnings()
    assert warning == "1,200 record(s) lack meta.body."
