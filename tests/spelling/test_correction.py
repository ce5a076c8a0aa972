"""What `correct` changes, and what it leaves as it was written."""

import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sisg_spark
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.spelling import correction
from tests.support import texts
from tests.support.commands import PROJECT, sisg


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("The celo, and the (paino)!", "The cello, and the (piano)!"),
        ("ochestar lihgthouse превет", "orchestra lighthouse привет"),
        ("  the\tcelo \r\n\nof a\xa0paino ", "  the\tcello \r\n\nof a\xa0piano "),
        ("the Lighthuose, and the ORCHESTRRA", "the Lighthouse, and the ORCHESTRA"),
        ("Paino and cello", "Piano and cello"),
        ("the captian's and the trawlre\u2019s", "the captain's and the trawler\u2019s"),
        ("a paino-celo\u2014trumpte", "a piano-cello\u2014trumpet"),
        ("the lighthousecaptain", "the lighthouse captain"),
        (b"paino \xff", "piano \ufffd"),
        (["The", "paino", None, "!"], "The piano !"),
        (1989, "1989"),
        (None, ""),
    ],
)
def test_only_the_misspellings_change(model, text, corrected):
    assert model.correct([text]) == [corrected]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "The Cello, and the PIANO!",
        "the captain's cello and the ferry\u2019s",
        "a voyage with Celo",
        "the PAINO",
        "https://paino.org/celo or paino@celo.org, www.paino.org and /paino/celo.txt",
        "#paino @paino --paino paino_celo painoCelo paino() `paino` paino2 paino-2",
        "onion = celo",
        "the 'ello of sailin' don'tt",
        "pianó",
        "12345 1.6l 😁 zzzzzzz ab " + "paino" * 9,
        "갤럭사 我们在北京大学学习",
    ],
)
def test_what_is_no_misspelling_stays(model, text):
    assert model.correct(["paino", text, "onoin"]) == ["piano", text, "onion"]


@pytest.mark.parametrize(
    "doubtful",
    ["a Celo of", 'a "celu" of', "a celu of celu", "a celu = of", "zzz qqq celu xxx of"],
)
def test_its_setting_can_leave_a_word_in_doubt(model, doubtful):
    assert model.correct(["a cellu of", "celu"]) == ["a cello of", "cello"]
    assert model.correct([doubtful]) == [doubtful]


@settings(max_examples=25)
@given(st.lists(st.text(st.characters(exclude_categories=["Ll", "Lu", "Cs"])), max_size=4))
def test_text_with_none_of_the_models_letters_stays(model, lines):
    assert model.correct(lines) == lines


def test_a_text_is_corrected_alike_in_any_batch(model, monkeypatch):
    lines = ["the celo", "", "a Paino and paino-celo", "zzz", "celo", "Trumpte of the lihgthouse"]
    alone = [model.correct([line])[0] for line in lines]
    assert alone != lines
    assert model.correct(lines) == alone
    monkeypatch.setattr(correction, "_BATCH_BYTES", 30)
    monkeypatch.setattr(correction, "_BLOCK", 2)
    assert model.correct(lines) == alone
    assert model.correct([]) == []


def test_the_example_of_the_manual(model):
    page = (PROJECT / "docs" / "spelling.md").read_text()
    text, corrected = re.search(r"sisg_correct\('(.*?)'\).*?gives `(.*?)`", page, re.S).groups()
    found = SqlFunctions.of(model._stored).correct(pa.array([text, None]))
    assert found.to_pylist() == [corrected, None]


def test_the_neighbours_choose_between_two_words(train_here, tmp_path):
    lines = [line.replace("kettle", "bowls").replace("violin", "bowed") for line in texts.lines()]
    lines = [line.replace("bowls", "bowler").replace("bowed", "bowmer") for line in lines]
    train_here(texts.write(tmp_path / "text", lines), tmp_path / "model", maxn=0, epochs=5)
    found = sisg_spark.load(tmp_path / "model").correct(["flour bower onion", "cello bower piano"])
    assert found == ["flour bowler onion", "cello bowmer piano"]


def imported(folder, words):
    """Return a model with no counts, whose words are as frequent as in a real vocabulary's top."""
    words = [*words, *map(str, range(2000))]
    texts.write(folder / "a.vec", [f"{len(words)} 2", *(f"{word} 1 0" for word in words)])
    sisg("import", folder / "a.vec", "--output", folder / "model")
    return sisg_spark.load(folder / "model")


def test_a_model_of_ids_changes_nothing(tmp_path):
    assert imported(tmp_path, []).correct(["12 celo 99999", "x"]) == ["12 celo 99999", "x"]


def test_a_model_with_only_ranks_and_with_capitals(tmp_path):
    model = imported(tmp_path, ["cart", "card", "London", "東京都庁", "λόγος", "los_angeles"])
    wrong = ["carq", "londn", "london", "東京都府", "λόγγος", "angeles"]
    assert model.correct(wrong) == ["cart", "london", "london", "東京都府", "λόγος", "angeles"]


def test_a_word_among_rare_ones_may_be_of_another_language(tmp_path):
    usual = ["the", "cello", "and", "with", "some", "more"]
    rare = ["eine", "kleine", "spielt", "heute"]
    words = [*usual, *map(str, range(2000)), *rare]
    texts.write(tmp_path / "a.vec", [f"{len(words)} 2", *(f"{word} 1 0" for word in words)])
    sisg("import", tmp_path / "a.vec", "--output", tmp_path / "model")
    model = sisg_spark.load(tmp_path / "model")
    foreign = "the eine kleine celli spielt heute"
    assert model.correct(["the and with celli some more", foreign]) == [
        "the and with cello some more",
        foreign,
    ]
