"""What a release stored must open in every later one, and what it offered must stay."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sisg_spark
from tests.released.record import SETTINGS, WORDS, interface
from tests.support.commands import sisg

RELEASES = [file.parent for file in sorted(Path(__file__).parent.glob("*/expected.json"))]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def test_its_model_gives_the_same_answers(release, expected):
    model = sisg_spark.load(release / "model")
    np.testing.assert_allclose(model.vectors(WORDS), expected["vectors"][model.version], atol=1e-6)
    loss = json.loads(sisg("evaluate", release / "model", "--json").out)["held_out"]["loss"]
    assert loss == pytest.approx(expected["loss"], rel=0.1)  # the draws may change


def test_its_root_is_read_and_written(release, expected, train, tmp_path):
    root, (pinned, current, rolled_back) = release / "root", expected["vectors"]
    for version, vectors in expected["vectors"].items():
        found = sisg_spark.load(root, version=version).vectors(WORDS)
        np.testing.assert_allclose(found, vectors, atol=1e-6)
    assert sisg_spark.load(root).version == current
    assert "rolled back" in sisg("publish", root / "versions" / rolled_back, "--to", root).err

    new = train(release / "corpus.txt", tmp_path / "new", warm_start=root, **SETTINGS)
    assert sisg("publish", tmp_path / "new", "--to", root).code == 0
    sisg("prune", root, "--keep-days", 0)
    assert {path.name for path in root.glob("versions/*")} == {pinned, current, new.version}


def test_its_checkpoint_resumes_to_its_model(release, train, tmp_path, capsys):
    shutil.copytree(release / "checkpoint", tmp_path / "model.sisg-work" / "rounds")
    train(release / "corpus.txt", tmp_path / "model", **SETTINGS)
    assert "Resuming after round 1 of 2" in capsys.readouterr().err
    resumed, whole = (sisg_spark.load(folder / "model") for folder in (tmp_path, release))
    assert resumed.words == whole.words
    np.testing.assert_allclose(resumed.vectors(WORDS), whole.vectors(WORDS), atol=0.05)


def test_its_interface_is_still_there(release):
    promised = (release / "interface.txt").read_text().splitlines()
    assert "sisg publish --force" in promised
    assert set(promised) - set(interface(release)) == set()
