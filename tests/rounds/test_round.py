"""Whole rounds with no JVM: workers, merge and commit."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

import sisg_spark
from sisg_spark.rounds.workspace import Workspace
from tests.conftest import SMALL
from tests.support import texts
from tests.support.commands import PROJECT
from tests.support.executors import Loop

THREE = replace(SMALL, workers=3, epochs=1, rounds_per_epoch=2)


def test_each_commit_keeps_one_round_and_the_loss_falls(large_corpus, tmp_path, monkeypatch):
    commit, seen = Workspace.commit, []

    def watched(workspace, checkpoint):
        commit(workspace, checkpoint)
        folder = tmp_path / "model.sisg-work" / "rounds"
        stored = json.loads((folder / "checkpoint.json").read_text())
        seen.append((len(stored["rounds"]), len(list(folder.iterdir()))))
        assert not list(folder.glob("*/deltas-*"))

    monkeypatch.setattr(Workspace, "commit", watched)
    rounds = Loop().train(large_corpus, tmp_path / "model", THREE).rounds
    assert seen == [(done, 3) for done in range(len(rounds) + 1)]
    assert rounds[-1]["held_out_loss"] < 0.8 * rounds[0]["held_out_loss"]
    assert texts.topic_purity(sisg_spark.load(tmp_path / "model")) > 0.9


@pytest.mark.parametrize("executors", [Loop(), Loop(slots=5, attempts=2)], ids=["once", "twice"])
def test_a_loop_gives_sparks_model(executors, train, corpus, tmp_path):
    on_spark = train(corpus, tmp_path / "spark", **vars(THREE))
    assert executors.train(corpus, tmp_path / "loop", THREE).version == on_spark.version


def test_training_imports_no_spark():
    program = "import sys, tests.support.executors; sys.exit('pyspark' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=PROJECT)
