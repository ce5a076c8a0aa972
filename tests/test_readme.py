"""The README's commands, run in order as a new user would, on a corpus of our own."""

import os
import re
import shutil

import pytest

import sisg_spark
from tests.support import texts
from tests.support.commands import PROJECT, QUICK_JVM, run

# CI runs make by itself, tests/deploy installs the package, and the cluster is on this machine.
SKIPPED = ("make ", "pip install", "python3 -m venv")
STAND_INS = {
    "URL": "'local-cluster[1,2,1024]' --conf spark.ui.enabled=false"
    f" --conf 'spark.executor.extraJavaOptions={QUICK_JVM}'",
    "s3://bucket/": "bucket/",
}


@pytest.mark.slow
def test_every_block_runs(language_identifier, tmp_path):
    (tmp_path / "bucket" / "text").mkdir(parents=True)
    for file in ("corpus.txt", "bucket/text/part.txt"):
        texts.write(tmp_path / file, [line.replace("cello", "cat") for line in texts.lines(30_000)])
    texts.write(tmp_path / "today.txt", texts.lines(seed=1))
    tickets = [f"{text},{team}" for text, [team] in texts.labelled()]
    texts.write(tmp_path / "tickets.csv", ["text,team", *tickets])
    shutil.copy(language_identifier, tmp_path)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (PROJECT / "README.md").read_text(), re.S)
    for language, code in blocks:
        for name, stand_in in STAND_INS.items():
            code = code.replace(name, stand_in)
        code = "\n".join(line for line in code.splitlines() if not line.startswith(SKIPPED))
        program = ["/bin/bash", "-e"] if language == "sh" else ["python"]
        env = {"PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell"}
        done = run(*program, "-c", code, cwd=tmp_path, env=env if language == "python" else {})
        assert done.code == 0, f"{code}\n{done.out[-2000:]}\n{done.err[-2000:]}"
    assert {"model", "model.html", "router", "words"} <= set(os.listdir(tmp_path))
    assert len(list(tmp_path.glob("words/versions/*"))) == 2
    assert "cat" in sisg_spark.load(tmp_path / "bucket" / "model")
