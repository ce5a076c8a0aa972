"""Which models the gate lets through, and which it stops."""

import itertools
import json
import re

import pytest

import sisg_spark
from sisg_spark.release.thresholds import GATE_RULES, Thresholds
from sisg_spark.settings import read_settings_file
from tests.support import texts
from tests.support.commands import PROJECT, sisg


def failed(outcome):
    """Return the names of the checks that `sisg publish --json` reports as failed."""
    checks = json.loads(outcome.out)["checks"]
    return {check["name"] for check in checks if check["passed"] is False}


@pytest.fixture
def root(large_model, tmp_path):
    assert sisg("publish", large_model, "--to", tmp_path / "root").code == 0
    return tmp_path / "root"


def shuffled(text):
    return "\n".join(texts.shuffled(text))


def half_of_the_words_gone(text):
    return re.sub(r"\w+[0-4]x", "", text)


def respelled(text):
    return text.replace("the", "thee").replace("and", "und").replace("of", "off")


def mojibake(text):
    return re.sub("[а-я]+", lambda word: word[0].encode().decode("latin-1"), text)


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        (shuffled, "held-out loss"),
        (half_of_the_words_gone, "vocabulary"),
        (respelled, "lost words"),
        (mojibake, "Cyrillic script"),
    ],
)
def test_a_damaged_corpus_is_stopped(train_here, large_corpus, root, tmp_path, damage, check):
    current = sisg_spark.load(root).version
    (tmp_path / "text").write_text(damage(large_corpus.read_text()))
    damaged = train_here(tmp_path / "text", tmp_path / "model")

    outcome = sisg("publish", tmp_path / "model", "--to", root, "--json")
    assert outcome.code == 3
    assert check in failed(outcome)
    assert check in outcome.err
    assert sisg_spark.load(root).version == current
    assert [path.name for path in root.glob("versions/*")] == [current]

    forced = sisg("publish", tmp_path / "model", "--to", root, "--force")
    assert forced.code == 0
    assert check in forced.err
    assert json.loads(sisg("info", root, "--json").out)["run"] == damaged.run


def test_the_words_that_a_warm_start_keeps_hide_no_broken_corpus(train_here, root, tmp_path):
    text = texts.write(tmp_path / "text", texts.lines(20) * 100)
    train_here(text, tmp_path / "model", warm_start=root, epochs=1)
    outcome = sisg("publish", tmp_path / "model", "--to", root, "--json")
    assert {"vocabulary", "lost words"} <= failed(outcome)


def test_a_healthy_run_passes_and_thresholds_can_be_set(root, other_large_model, tmp_path):
    def dry_run(*flags):
        return sisg("publish", other_large_model, "--to", root, "--dry-run", "--json", *flags)

    healthy = dry_run()
    assert healthy.code == 0
    assert "is rotated onto" in healthy.out
    assert failed(dry_run("--require-aligned")) == {"alignment"}
    (tmp_path / "gate.toml").write_text("min_cosine = 1.0")
    assert failed(dry_run("--config", tmp_path / "gate.toml")) == {"drift"}

    # The current version gets this set exactly right. Its words are of one topic, in which the
    # order of the pairs is chance, so another run scores far lower.
    current = sisg_spark.load(root)
    pairs = []
    for first, second in itertools.product(texts.TOPICS["music"], repeat=2):
        if first < second:
            pairs.append(f"{first}\t{second}\t{current.similarity(first, second)}")
    assert failed(dry_run("--similarity", texts.write(tmp_path / "set", pairs))) == {"set"}
    assert len(list(root.glob("versions/*"))) == 1


def test_a_model_that_would_answer_in_another_way_is_stopped(root, tmp_path):
    sisg("export", root, "--output", tmp_path / "a.vec")
    sisg("import", tmp_path / "a.vec", "--output", tmp_path / "model")
    outcome = sisg("publish", tmp_path / "model", "--to", root, "--json")
    assert failed(outcome) == {"subwords", "tokenizer"}


def test_phrases_may_neither_come_nor_go(train_here, corpus, model_path, tmp_path):
    joining = tmp_path / "model"
    train_here(corpus, joining, phrases=True, epochs=1)
    for name, (old, new) in {"come": (model_path, joining), "go": (joining, model_path)}.items():
        assert sisg("publish", old, "--to", tmp_path / name).code == 0
        assert "phrases" in failed(sisg("publish", new, "--to", tmp_path / name, "--json"))


@pytest.mark.parametrize("kind", ["tiny", "compressed", "imported", "another window"])
def test_a_damaged_model_does_not_pass_for_lack_of_a_loss(train_here, corpus, tmp_path, kind):
    def made(name, text, **settings):
        path = tmp_path / name
        train_here(text, path, maxn=0, **settings)
        if kind == "compressed":
            small = tmp_path / f"{name}-small"
            sisg("compress", path, "--output", small)
            return small
        if kind == "imported":
            vec = tmp_path / f"{name}.vec"
            imported = tmp_path / f"{name}-imported"
            sisg("export", path, "--output", vec)
            sisg("import", vec, "--output", imported)
            return imported
        return path

    def verdict(path):
        flags = ["--dry-run", "--json", "--no-align", "--min-cosine", 0]
        return sisg("publish", path, "--to", tmp_path / "root", *flags)

    sisg("publish", made("current", corpus), "--to", tmp_path / "root")
    settings = {"seed": 1}
    if kind == "another window":
        settings["window"] = 3
    spoilt = texts.write(tmp_path / "text", texts.shuffled(corpus.read_text()))
    [check] = failed(verdict(made("damaged", spoilt, **settings)))
    assert check.endswith("loss")
    assert failed(verdict(made("healthy", corpus, **settings))) == set()


def test_the_shipped_thresholds_are_the_defaults():
    values = read_settings_file("gate", (PROJECT / "conf" / "gate.toml").read_bytes(), GATE_RULES)
    assert values == vars(Thresholds())
