"""Store what this release writes, for later releases to be tested against.

    python -m tests.released.record tests/released/RELEASE

Then copy the examples that are new in its README and docs into RELEASE/programs/, as
test_programs.py describes. Never rewrite the folder of an earlier release.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import sisg_spark
from sisg_spark.corpus import holding_out
from sisg_spark.training.workspace import Workspace
from tests.support import texts
from tests.support.commands import sisg
from tests.support.executors import Loop

SETTINGS = {"dim": 4, "epochs": 2, "buckets": 300, "frequent_threshold": 0, "threads": 1}
WORDS = ["cello", "Celloo", "привет", "1.5l", ""]
CLASSIFIER_SETTINGS = {"supervised": True, "word_ngrams": 2, "minn": 3, "maxn": 4, "lr": 0.5}
CLASSIFIER_SETTINGS |= {"buckets": 300, "epochs": 2, "rounds_per_epoch": 1, "threads": 1}
TEXTS = ["The cello, and the piano", "buttery onions", "привет", ""]
REWRITTEN = "Işık in New York, 苹果手机"


def record(folder, scratch):
    corpus = texts.write(folder / "corpus.txt", texts.lines(200))
    model = folder / "model"
    train(corpus, model)
    record_checkpoint(partial(train, corpus), folder / "checkpoint", scratch)
    record_classifier(folder / "classifier", scratch)
    record_rewriting(folder / "rewriting", scratch)
    published = record_root(corpus, model, folder / "root", scratch)

    vectors = {}
    for path in published:
        loaded = sisg_spark.load(path)
        vectors[loaded.version] = loaded.vectors(WORDS).tolist()
    loss = json.loads(succeed("evaluate", model, "--json"))["held_out"]["loss"]
    (folder / "expected.json").write_text(json.dumps({"vectors": vectors, "loss": loss}) + "\n")


def record_classifier(folder, scratch):
    folder.mkdir()
    rows = texts.write_labelled(folder / "rows.txt", texts.labelled(100, rare_words=0))

    def train_classifier(output):
        Loop().train(rows, output, sisg_spark.Settings(**CLASSIFIER_SETTINGS))

    train_classifier(folder / "model")
    record_checkpoint(train_classifier, folder / "checkpoint", scratch / "classifier")
    predictions = sisg_spark.load(folder / "model").predict(TEXTS, k=2)
    (folder / "predictions.json").write_text(json.dumps(predictions) + "\n")


def record_rewriting(folder, scratch):
    """Store an updated model that has phrases, Turkish casing and Chinese n-grams."""
    folder.mkdir()

    def text(seed):
        lines = [x.replace("piano", "New York") for x in texts.lines(200, seed)]
        lines = [x.replace("ferry", "ılık Işık").replace("onion", "苹果手机") for x in lines]
        return texts.write(scratch / f"text-{seed}.txt", lines)

    train(text(0), scratch / "first", phrases=True)
    Loop().train(
        text(1), folder / "model", sisg_spark.Settings(update=scratch / "first", threads=1)
    )
    model = sisg_spark.load(folder / "model")
    answers = {"tokens": model.tokens(REWRITTEN), "vectors": model.vectors(WORDS).tolist()}
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


def record_checkpoint(train_into, checkpoint_folder, scratch):
    """Store the work folder of a run that failed after the first of its two rounds."""
    commit = Workspace.commit

    def commit_and_fail(workspace, checkpoint):
        commit(workspace, checkpoint)
        if checkpoint.rounds:
            raise sisg_spark.TransientError("The run is interrupted.")

    failing = patch.object(Workspace, "commit", commit_and_fail)
    with failing, contextlib.suppress(sisg_spark.TransientError):
        train_into(scratch / "unfinished")
    shutil.copytree(scratch / "unfinished.sisg-work" / "rounds", checkpoint_folder)


def record_root(corpus, model, root, scratch):
    """Store a root with a pinned, a current and a rolled-back version. Return their models."""
    warm = scratch / "warm"
    aligned = scratch / "aligned"
    small = scratch / "small"
    train(corpus, warm, warm_start=model)
    succeed("align", warm, "--to", model, "--output", aligned)
    succeed("compress", aligned, "--output", small)
    published = [model, aligned, small]
    for path in published:
        # The gate can measure little on so small a corpus, and must not change the versions.
        succeed("publish", path, "--to", root, "--no-align", "--force")
    succeed("rollback", root)
    succeed("pin", root, sisg_spark.load(model).version)
    return published


def train(corpus, output, **changes):
    Loop().train(corpus, output, sisg_spark.Settings(**SETTINGS, **changes))


def succeed(*arguments):
    done = sisg(*arguments)
    assert done.code == 0, done
    return done.out


def record_with_held_out_text(folder):
    """Record a release. A corpus this small would otherwise have no sentence held out."""
    folder.mkdir()
    holding_more = patch.multiple(holding_out, _TINY_CORPUS=0, _HELD_OUT_SHARE=0.05)
    with tempfile.TemporaryDirectory() as scratch, holding_more:
        record(folder, Path(scratch))


if __name__ == "__main__":
    record_with_held_out_text(Path(sys.argv[1]))
