"""The install for look-up alone, built in a new environment by the commands of its page."""

import json
import os
import re
import shlex
import shutil
import sys
import venv

import numpy as np
import pytest

import sisg_spark
from tests.support import texts
from tests.support.commands import PROJECT, run, sisg

pytestmark = pytest.mark.slow

HEADING = "## A small install for look-up"
LIMIT_BYTES = 300_000_000
LOOK_UP = """
import json, sys, sisg_spark
model = sisg_spark.load(sys.argv[1])
print(json.dumps({
    "vectors": model.vectors(["violin", "violinn"]).tolist(),
    "mean": model.text_vectors(["the violinn", ""]).tolist(),
    "weighted": model.text_vectors(["the violinn", ""], "weighted").tolist(),
    "nearest": model.nearest("violinn", 1)[0][0],
}))
model.similarity("violin", "cello"), model.analogy("cello", "ferry", "piano")
model.explain("violin"), model.tokens("A text.")
"""
TRY = """
import sys, sisg_spark
try:
    exec(sys.argv[2])
except sisg_spark.UsageError as error:
    print(error)
"""


def documented_installs():
    """Return the arguments of each `pip install` in the section's first block of code."""
    section = (PROJECT / "docs" / "installing.md").read_text().split(HEADING)[1]
    block = section.split("```")[1]
    commands = re.findall(r"^pip install (.*)", block, re.M)
    return [shlex.split(command, comments=True) for command in commands]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Return the folder of the environment."""
    checkout = tmp_path_factory.mktemp("checkout")
    shutil.copytree(PROJECT / "sisg_spark", checkout / "sisg_spark")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, checkout)
    folder = tmp_path_factory.mktemp("small")
    # The size counts pip itself and compiled bytecode, because a user's environment has both.
    venv.create(folder, symlinks=True, with_pip=True)
    python = folder / "bin" / "python"
    if os.environ.get("UV"):
        uv = shutil.which(os.environ["UV"])
        install = [os.path.abspath(uv), "pip", "install", "--python", python, "--compile-bytecode"]
    else:
        install = [python, "-m", "pip", "install"]
    for arguments in documented_installs():
        done = run(*install, "-c", PROJECT / "constraints.txt", *arguments, cwd=checkout)
        assert done.code == 0, done
    return folder


@pytest.fixture
def run_small(small, tmp_path):
    """Run one of the environment's programs, outside the checkout and with no Java to be found."""

    def run_small(program, *arguments):
        env = {"PATH": str(small / "bin"), "JAVA_HOME": "", "PYTHONPATH": ""}
        env["SISG_CACHE_DIR"] = str(tmp_path / "cache")
        return run(small / "bin" / program, *arguments, cwd=tmp_path, env=env)

    return run_small


def test_it_is_under_300_mb_and_has_neither_spark_nor_numba(small):
    files = [file for file in small.rglob("*") if file.is_file() and not file.is_symlink()]
    assert sum(file.stat().st_size for file in files) < LIMIT_BYTES
    version = f"python3.{sys.version_info.minor}"
    libraries = {path.name for path in (small / "lib" / version / "site-packages").iterdir()}
    assert "sisg_spark" in libraries
    assert not libraries & {"pyspark", "numba", "pandas", "scipy"}


@pytest.mark.parametrize("kind", ["trained", "compressed"])
def test_look_up_gives_what_a_full_install_gives(run_small, model_path, tmp_path, kind):
    if kind == "compressed":
        assert sisg("compress", model_path, "--output", tmp_path / "model").code == 0
        model_path = tmp_path / "model"
    done = run_small("python", "-c", LOOK_UP, model_path)
    assert done.code == 0, done
    found = json.loads(done.out)
    model = sisg_spark.load(model_path)
    np.testing.assert_allclose(found["vectors"], model.vectors(["violin", "violinn"]), atol=1e-6)
    for pooling in ("mean", "weighted"):
        expected = model.text_vectors(["the violinn", ""], pooling)
        np.testing.assert_allclose(found[pooling], expected, atol=1e-6)
    assert found["nearest"] == "violin"


def test_the_commands_that_the_page_lists_work(run_small, model_path, tmp_path):
    pairs = texts.write(tmp_path / "pairs", ["cello piano 9", "cello onion 1", "ferry anchor 8"])
    for command in (
        ["info", model_path],
        ["nearest", model_path, "violinn"],
        ["analogy", model_path, "cello", "ferry", "piano"],
        ["explain", model_path, "violin"],
        ["tokenize", "A text."],
        ["evaluate", model_path, "--similarity", pairs],
        ["export", model_path, "--output", "model.bin"],
        ["import", "model.bin", "--output", "imported"],
        ["compress", model_path, "--output", "compressed"],
    ):
        done = run_small("sisg", *command)
        assert done.code == 0, done


def test_evaluate_goes_on_without_the_loss(run_small, large_model):
    done = run_small("sisg", "evaluate", large_model)
    assert done.code == 0, done
    assert "generated typos" in done.out
    assert "needs numba. Install it with: " in done.err


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("train --input TEXT --output model", "pyspark, numba and pandas"),
        ("sweep models --input TEXT --output sweep", "pyspark, numba and pandas"),
        ("evaluate MODEL --held-out TEXT", "numba"),
        ("evaluate MODEL --against MODEL", "numba"),
        ("report MODEL --output a.html", "numba and jinja2"),
        ("publish MODEL --to root", "numba"),
        ("drift MODEL MODEL", "numba"),
        ("predict MODEL cello", "numba"),
        (
            "pack --output packed",
            "packaging, numba, pandas, obstore, botocore, hdfs_native and icu4py",
        ),
        # The environment has no client for these stores, so nothing is contacted.
        ("info s3://bucket/model", "obstore and botocore"),
        ("info gs://bucket/model", "obstore"),
        ("info hdfs://127.0.0.1:9/model", "hdfs_native"),
    ],
)
def test_a_command_says_what_it_lacks(run_small, small, model_path, corpus, command, missing):
    paths = {"MODEL": model_path, "TEXT": corpus}
    done = run_small("sisg", *(paths.get(word, word) for word in command.split()))
    assert done.code == 2, done
    [message] = done.err.splitlines()
    assert f"needs {missing}. Install " in message
    assert f"{small}/bin/python" in message


@pytest.mark.parametrize(
    ("code", "requirement"),
    [
        ("sisg_spark.load(sys.argv[1]).correct(['violinn'])", "numba>=0.61"),
        ("sisg_spark.load('s3://bucket/model')", "obstore>=0.12"),
        ("from sisg_spark import register", "pyspark>=3.5"),
        ("sisg_spark.train", "pyspark>=3.5"),
        ("from sisg_spark.ml import Word2Vec", "pyspark>=3.5"),
    ],
)
def test_a_call_says_what_it_lacks(run_small, model_path, code, requirement):
    done = run_small("python", "-c", TRY, model_path, code)
    assert done.code == 0, done
    assert "-m pip install" in done.out
    assert requirement in done.out
