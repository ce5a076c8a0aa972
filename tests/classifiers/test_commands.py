import csv
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sisg_spark
from sisg_spark.cli.fasttext_flags import translate
from sisg_spark.model import pruning
from tests.support import texts
from tests.support.commands import sisg

FIXED = {"word_ngrams": 2, "lr": 0.5, "epochs": 5}
# The model is right on the first three, wrong on the next two, and has no answer for the sixth.
ROWS = [
    ("cello piano", "music"),
    ("violin, trumpet", "music"),
    ("butter flour", "kitchen"),
    ("onion pepper", "music"),
    ("anchor ferry", "<b>new</b>"),
    ("qqqq", "kitchen"),
    ("cello", ""),
]


@pytest.fixture
def scored_csv(tmp_path):
    with open(tmp_path / "rows.csv", "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([("Text", "Team"), *ROWS])
    return tmp_path / "rows.csv"


def scores(model, file, *flags):
    done = sisg("evaluate", model, "--labelled", file, "--json", *flags)
    assert done.code == 0, done.err
    return json.loads(done.out)["labelled"][file.name]


def test_predict(router):
    [best, _] = json.loads(sisg("predict", router, "The", "Cello!", "-k", 2, "--json").out)
    assert best["label"] == "music"
    assert sisg("predict", router, "cello").out.startswith("music  ")
    assert "no label" in sisg("predict", router, "qqqq").err


def test_with_no_rows_evaluate_shows_what_training_recorded(router):
    assert "on 600 rows that training held out" in sisg("evaluate", router).out
    assert json.loads(sisg("evaluate", router, "--json").out)["held_out"]["precision_at_1"] > 0.98


def test_scores_for_each_label(router, scored_csv):
    found = scores(router, scored_csv, "--column", "text", "--label", "team")
    assert (found["rows"], found["unlabelled_rows"], found["unanswered_rows"]) == (6, 1, 1)
    assert found["precision_at_1"] == 0.5
    assert found["labels"]["music"] == {"precision": 1, "recall": 2 / 3, "f1": 0.8, "rows": 3}
    assert found["labels"]["kitchen"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "rows": 2}
    assert found["labels"]["harbour"] == {"precision": 0, "recall": None, "f1": 0, "rows": 0}
    assert found["macro_f1"] == pytest.approx(1.3 / 3)
    assert found["calibration_error"] == pytest.approx(0.4, abs=0.05)
    assert found["unknown_labels"] == ["<b>new</b>"]


def test_every_format_gives_the_same_scores(router, scored_csv, tmp_path):
    records = [{"text": text, "team": [team] if team else None} for text, team in ROWS]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "rows.parquet")
    texts.write(tmp_path / "rows.jsonl", map(json.dumps, records))
    texts.write_labelled(tmp_path / "rows.txt", [(x["text"], x["team"] or []) for x in records])
    expected = scores(router, scored_csv, "--label", "team")
    assert scores(router, tmp_path / "rows.parquet", "--label", "team") == expected
    assert scores(router, tmp_path / "rows.jsonl", "--label", "team") == expected
    assert scores(router, tmp_path / "rows.txt") == expected


def test_the_report_has_a_confusion_matrix(router, scored_csv, tmp_path):
    flags = "--labelled", scored_csv, "--label", "team", "--output", tmp_path / "page.html"
    assert sisg("report", router, *flags).code == 0
    page = (tmp_path / "page.html").read_text()
    cells = "".join(f"<td><bdi>{cell}</bdi></td>" for cell in ("music", 2, 1, 0, 0, 0))
    assert f"<tr>{cells}</tr>" in page
    assert "<b>" not in page


def test_compressing_prunes_and_measures(train_classifier, test_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "_FEWEST_ROWS", 100)
    whole = train_classifier(texts.labelled(), minn=3, maxn=4, **FIXED)
    done = sisg("compress", whole, "--output", tmp_path / "small", "--labelled", test_rows)
    assert "test.txt precision at 1" in done.out
    assert scores(tmp_path / "small", test_rows)["precision_at_1"] > 0.98
    whole_rows, small_rows = (
        len(pq.read_table(x / "subwords")) for x in (whole, tmp_path / "small")
    )
    assert small_rows < whole_rows / 2


def test_the_gate(train_classifier, test_rows, model_path, tmp_path):
    rows, root = texts.labelled(), tmp_path / "root"
    first, second = (train_classifier(rows, seed=seed, **FIXED) for seed in (0, 1))
    shuffled = [(text, rows[n - 1][1]) for n, (text, _) in enumerate(rows)]
    poor = train_classifier(shuffled, **FIXED)
    narrow = train_classifier([row for row in rows if row[1] != ["music"]], **FIXED)

    def refusal(model, *flags):
        done = sisg("publish", model, "--to", root, *flags)
        return done.err if done.code else None

    assert not refusal(first)
    assert not refusal(second, "--labelled", test_rows)
    assert sisg_spark.load(root).version == sisg_spark.load(second).version  # It is not rotated.
    assert "held-out precision at 1" in refusal(poor)
    assert "test.txt precision at 1" in refusal(poor, "--labelled", test_rows)
    misnamed = texts.write_labelled(tmp_path / "misnamed.txt", [("cello", ["Music"])])
    assert "neither version gets a row right" in refusal(poor, "--labelled", misnamed)
    assert "such as music" in refusal(narrow)
    assert "cannot share a root" in refusal(model_path)
    assert sisg("rollback", root).code == 0
    assert sisg_spark.load(root).predict(["cello"]) == sisg_spark.load(first).predict(["cello"])


def test_each_kind_of_model_is_refused_where_it_does_not_belong(
    router, model_path, test_rows, tmp_path
):
    out = "--output", tmp_path / "out.vec"
    for command in [
        ("nearest", router, "cello"),
        ("drift", router, router),
        ("align", router, "--to", model_path, *out),
        ("export", router, *out),
        ("evaluate", router, "--against", router),
        ("evaluate", model_path, "--labelled", test_rows),
        ("predict", model_path, "cello"),
    ]:
        done = sisg(*command)
        assert (done.code, "classifier" in done.err) == (2, True), command


def test_a_damaged_table_of_labels_is_noticed(router, tmp_path):
    [labels] = shutil.copytree(router, tmp_path / "copy").glob("labels/*")
    labels.write_bytes(labels.read_bytes()[::-1])
    assert "damaged" in sisg("predict", tmp_path / "copy", "cello").err


def test_fasttexts_spelling():
    given = "supervised -input a -epoch 25 -wordNgrams 2 -loss one-vs-all -ws 5 -label __label__"
    expected = "--supervised --input a --epochs 25 --word-ngrams 2 --loss ova"
    assert translate(given.split()) == expected.split()
