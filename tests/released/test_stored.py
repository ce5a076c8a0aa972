"""What a release stored must open in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sisg_spark
from tests.released.record import (
    CLASSIFIER_SETTINGS,
    REWRITTEN,
    SETTINGS,
    TEXTS,
    WORDS,
    record_with_held_out_text,
)
from tests.support import texts
from tests.support.commands import sisg
from tests.support.executors import Loop

RELEASES = [file.parent for file in sorted(Path(__file__).parent.glob("*/expected.json"))]


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """What record.py would store today."""
    folder = tmp_path_factory.mktemp("recorded") / "next"
    record_with_held_out_text(folder)
    return folder


@pytest.fixture(params=[*RELEASES, Path("next")], ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A copy of the release's folder, which a test may change."""
    is_stored = request.param in RELEASES
    folder = request.param if is_stored else request.getfixturevalue("next_release")
    return shutil.copytree(folder, tmp_path / "release")


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def test_its_model_gives_the_same_answers(release, expected):
    model = sisg_spark.load(release / "model")
    np.testing.assert_allclose(model.vectors(WORDS), expected["vectors"][model.version], atol=1e-6)
    loss = json.loads(sisg("evaluate", release / "model", "--json").out)["held_out"]["loss"]
    assert loss == pytest.approx(expected["loss"], rel=0.1)  # the draws may change


def test_its_root_is_read_and_written(release, expected, train_here, tmp_path):
    root = release / "root"
    pinned, current, rolled_back = expected["vectors"]
    for version, vectors in expected["vectors"].items():
        found = sisg_spark.load(root, version=version).vectors(WORDS)
        np.testing.assert_allclose(found, vectors, atol=1e-6)
    assert sisg_spark.load(root).version == current
    assert "rolled back" in sisg("publish", root / "versions" / rolled_back, "--to", root).err

    new = train_here(release / "corpus.txt", tmp_path / "new", warm_start=root, **SETTINGS)
    assert sisg("publish", tmp_path / "new", "--to", root).code == 0
    sisg("prune", root, "--keep-days", 0)
    assert {path.name for path in root.glob("versions/*")} == {pinned, current, new.version}


def test_its_checkpoint_resumes_to_a_model_as_good_as_its_own(
    release, train_here, tmp_path, capsys
):
    resumed = tmp_path / "model"
    shutil.copytree(release / "checkpoint", tmp_path / "model.sisg-work" / "rounds")
    train_here(release / "corpus.txt", resumed, **SETTINGS)
    assert "Resuming after round 1 of 2" in capsys.readouterr().err
    assert sisg_spark.load(resumed).words == sisg_spark.load(release / "model").words

    # Today's random draws may differ from the release's, so the two are compared by their loss.
    fresh_text = texts.write(tmp_path / "fresh.txt", texts.lines(2000, seed=1))
    flags = ["--against", release / "model", "--held-out", fresh_text, "--json"]
    held_out = json.loads(sisg("evaluate", resumed, *flags).out)["held_out"]
    assert held_out["loss"] == pytest.approx(held_out["against_loss"], rel=0.01)


def recorded_since(part):
    """Return the folder `part` of each release that stored one."""
    folders = [release / part for release in RELEASES if (release / part).exists()]
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.parent.name)


@recorded_since("classifier")
def test_its_classifier_gives_the_same_answers_and_resumes(folder, tmp_path):
    expected = json.loads((folder / "predictions.json").read_text())
    found = sisg_spark.load(folder / "model").predict(TEXTS, k=2)
    assert found == [[(x, pytest.approx(p, abs=1e-5)) for x, p in pairs] for pairs in expected]

    shutil.copytree(folder / "checkpoint", tmp_path / "model.sisg-work" / "rounds")
    settings = sisg_spark.Settings(**CLASSIFIER_SETTINGS)
    resumed = Loop().train(folder / "rows.txt", tmp_path / "model", settings)
    assert (
        resumed.run
        == json.loads((folder / "checkpoint/checkpoint.json").read_text())["run"]["name"]
    )
    [[(label, probability)]] = sisg_spark.load(tmp_path / "model").predict(TEXTS[:1])
    assert [label, pytest.approx(probability, abs=0.05)] == expected[0][0]


@recorded_since("rewriting")
def test_its_tokenizers_tables_still_apply(folder):
    expected = json.loads((folder / "answers.json").read_text())
    model = sisg_spark.load(folder / "model")
    assert model.tokens(REWRITTEN) == expected["tokens"]
    np.testing.assert_allclose(model.vectors(WORDS), expected["vectors"], atol=1e-6)
    assert sisg("info", folder / "model").code == 0  # which reads every table
