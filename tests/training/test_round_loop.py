"""The driver and the loop, with an objective that has nothing to do with word vectors.

It learns each word's frequency: one number for each word, by gradient descent on the log loss.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

import sisg_spark
from sisg_spark import Settings, SisgError
from sisg_spark.embeddings.costs import Costs
from sisg_spark.model.format import empty_subwords, write_part
from sisg_spark.settings import recorded
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.tokenizers import RULES_VERSION
from sisg_spark.training.checkpoint import Derived, Run, State, Weights
from sisg_spark.training.driver import train_model
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.objective import Resolution
from sisg_spark.training.planner import Request, make_plan
from sisg_spark.training.progress import Progress
from sisg_spark.training.segments import Folder
from sisg_spark.training.trainer import Merged, Trained
from sisg_spark.training.workspace import Workspace
from tests.support.executors import Loop, read_file

SETTINGS = Settings(dim=1, maxn=0, lr=20, epochs=4, workers=2, rounds_per_epoch=2, threads=1)


@dataclass
class Frequencies:
    """The trainer."""

    run: Run
    folder: Location

    @property
    def untrained_loss(self):
        return math.log(self.run.vocabulary.words.size)

    def first_weights(self, jobs, folder, saved, *, is_last):
        return Weights(Derived([], None), self._write(folder, np.zeros(len(self._counts))))

    def slice_task(self, weights, attempt):
        return partial(self._train, weights, attempt.rate_factor)

    def merge(self, jobs, weights, attempt, deltas, damping):
        logits = self._read(weights) + np.mean(deltas, axis=0)
        norm = float(np.sqrt(np.mean(logits**2)))
        return Merged(self._write(attempt.folder, logits), norm, damping == math.inf, [[Metrics()]])

    def measure(self, jobs, weights, attempt):
        return self._loss(weights, self._counts), Metrics()

    def finish(self, jobs, weights, draft, staging):
        words = self._words.strings("words")
        columns = {"word": words, "count": self._counts, "vector": self._chances(weights)[:, None]}
        files = [
            write_part(staging, "words", 0, columns),
            write_part(staging, "subwords", 0, empty_subwords(1)),
        ]
        return replace(draft, files=files)

    def _train(self, weights, rate_factor, piece):
        corpus = self.folder / self.run.corpus_folder
        ids = np.concatenate(list(self.run.training.read(corpus, piece.span)))
        counts = np.bincount(ids[ids >= 0], minlength=len(self._counts))
        gradient = counts / counts.sum() - self._chances(weights)
        delta = rate_factor * self.run.settings["lr"] * piece.run_left(0) * gradient
        return Trained(delta, Progress(len(ids), self._loss(weights, counts), 1), Metrics())

    @property
    def _words(self):
        return ArrayFile(self.folder / self.run.corpus_folder / self.run.vocabulary.words.file)

    @property
    def _counts(self):
        return self._words.array("counts")

    def _chances(self, weights):
        odds = np.exp(self._read(weights))
        return odds / odds.sum()

    def _loss(self, weights, counts):
        return float(-counts @ np.log(self._chances(weights)) / counts.sum())

    def _write(self, folder, logits):
        file = Folder(self.folder / folder, Metrics()).write("logits", [[logits]])
        return State(folder, [], [file])

    def _read(self, weights):
        folder = Folder(self.folder / weights.state.folder, Metrics())
        return folder.read(weights.state.outputs[0], 0)[0].view(np.float64)


@dataclass
class FromNothing:
    settings: Settings
    rules_version = RULES_VERSION
    learnt = frozenset()

    def known_words(self, executors, folder):
        return None


class Objective:
    def start(self, settings, model):
        return FromNothing(settings)

    def resolve(self, settings, start, corpus, resources):
        values = recorded(settings)
        vocabulary = corpus.vocabulary(Subwords.of_settings(values))
        request = Request(settings.epochs, settings.workers, 1, settings.rounds_per_epoch)
        plan = make_plan(
            request, self.costs(values, vocabulary, corpus.stats, one_thread=True), resources
        )
        return Resolution(values, {}, vocabulary, plan, None, "")

    def costs(self, settings, vocabulary, stats, *, one_thread):
        return Costs.of(settings, vocabulary, one_thread=one_thread)

    def trainer(self, run, work_folder, model):
        return Frequencies(run, work_folder)


@pytest.fixture
def train(corpus, tmp_path):
    def train(name="model"):
        output = Location.of(tmp_path / name)
        return train_model(Loop(), Objective(), partial(read_file, corpus), output, SETTINGS)

    return train


def test_another_objective_trains_and_resumes(train, tmp_path, monkeypatch, caplog):
    whole, commit = train("whole"), Workspace.commit
    model = sisg_spark.load(tmp_path / "whole")
    chances = model.vectors(model.words)[:, 0]
    np.testing.assert_allclose(chances, model.counts / model.counts.sum(), rtol=0.2)

    def interrupt(workspace, checkpoint):
        commit(workspace, checkpoint)
        if len(checkpoint.rounds) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "commit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train()
    with caplog.at_level("INFO"):
        assert train().version == whole.version
    assert "Resuming after round 3" in caplog.text


def test_a_round_that_overshoots_is_merged_again(train, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    merge = Frequencies.merge
    tries, still_there = [], []

    def overshoots(trainer, jobs, weights, attempt, deltas, damping):
        if damping == 16:
            still_there.extend(path for name in tries[-2:] for path in tmp_path.rglob(name))
        if attempt.number == 2 and damping < 10:
            deltas = [1000 * delta for delta in deltas]
        merged = merge(trainer, jobs, weights, attempt, deltas, damping)
        tries.append(merged.state.outputs[0].name)
        return merged

    monkeypatch.setattr(Frequencies, "merge", overshoots)
    dampings = [record["caution"] for record in train().rounds]
    assert dampings[:3] == [1, 1, 16]
    assert 1 < dampings[4] < dampings[3] < 16
    assert "Round 3 overshot" in caplog.text
    assert not still_there


def test_a_round_that_diverges_is_trained_again_more_gently(train, tmp_path, monkeypatch, caplog):
    merge = Frequencies.merge

    def blows_up(trainer, jobs, weights, attempt, deltas, damping):
        merged = merge(trainer, jobs, weights, attempt, deltas, damping)
        is_too_fast = attempt.number == 2 and attempt.rate_factor > 0.3
        return merged._replace(norm=math.inf) if is_too_fast else merged

    monkeypatch.setattr(Frequencies, "merge", blows_up)
    manifest = train()
    factors = [record["rate_factor"] for record in manifest.rounds]
    assert factors == [1, 1] + [0.25] * (len(factors) - 2)
    assert manifest.settings["lr"] == SETTINGS.lr
    assert caplog.text.count("Round 3 diverged") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_blow_up_leaves_nothing_behind(train, tmp_path, monkeypatch):
    merge = Frequencies.merge

    def blows_up(trainer, jobs, weights, attempt, deltas, damping):
        merged = merge(trainer, jobs, weights, attempt, deltas, damping)
        return merged._replace(norm=math.nan) if attempt.number == 1 else merged

    monkeypatch.setattr(Frequencies, "merge", blows_up)
    with pytest.raises(SisgError, match="diverged in round 2"):
        train()
    assert list(tmp_path.iterdir()) == []


def test_a_jump_in_the_held_out_loss_stops_the_run(train, monkeypatch):
    def measure(trainer, jobs, weights, attempt):
        return 3.0 if attempt.number else 1.5, Metrics()

    monkeypatch.setattr(Frequencies, "measure", measure)
    with pytest.raises(SisgError, match=r"round 2, even at 0\.125 .* rose from 1\.50 to 3"):
        train()
