"""A program that followed a release's manual must keep working.

RELEASE/programs/ has the examples of that release's README and docs, as they were written apart
from paths and sizes. An example that several releases showed is stored with the first of them.
In a program, the comment `prints: TEXT` names something that its output must contain, and the
comment `extended` leaves the program to `make test-extended`.
"""

import ast
import bz2
import gzip
import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import Tokenizer
from pyspark.sql import DataFrame

import sisg_spark
from tests.released.upgrades import upgraded
from tests.support import texts
from tests.support.commands import BIN, PROJECT, sisg, start
from tests.support.relay import Relay

pytestmark = pytest.mark.slow

# The examples ask about these words, so each takes the place of one of the made-up language's.
RENAMED = {
    "kettle": "cat",
    "anchor": "man",
    "captain": "king",
    "voyage": "woman",
    "melody": "kindness",
}
SIMILARITIES = [("cat", "onion", 9), ("cello", "piano", 8), ("cat", "cello", 2), ("man", "a", 1)]


def programs(suffix):
    found = []
    for path in sorted(Path(__file__).parent.glob(f"*/programs/*{suffix}")):
        is_extended = "# extended" in path.read_text().splitlines()
        marks = [pytest.mark.extended] if is_extended else []
        found.append(pytest.param(path, marks=marks, id=f"{path.parts[-3]}-{path.stem}"))
    return found


def lines(count, seed=0):
    text = "\n".join(texts.lines(count, seed))
    for word, replacement in RENAMED.items():
        text = text.replace(word, replacement)
    return text.splitlines()


def write_texts(folder):
    for name in ("text", "today", "reviews", "logs"):
        (folder / name).mkdir()
    for name in ("corpus.txt", "text/part.txt"):
        texts.write(folder / name, lines(30_000))
    today = lines(3000, seed=1)
    for name in ("today.txt", "today/part.txt", "logs/part.txt"):
        texts.write(folder / name, today)

    reviews = pd.DataFrame({"title": today, "body": today[::-1], "lang": "en", "stars": 4})
    reviews["comment"] = reviews["body"]
    reviews.to_csv(folder / "reviews" / "part.csv", index=False)
    reviews.to_parquet(folder / "posts.parquet")
    survey = reviews.rename(columns={"body": "Would you recommend us?"})
    survey.to_csv(folder / "survey.csv", index=False)
    old_export = {"encoding": "cp1252", "errors": "ignore", "index": False}
    reviews[["body"]].to_csv(folder / "old-export.csv", **old_export)
    texts.write(folder / "chats.jsonl", [json.dumps({"messages": [{"content": x}]}) for x in today])
    (folder / "archive" / "day=1").mkdir(parents=True)
    (folder / "archive" / "day=1" / "part-0.gz").write_bytes(
        gzip.compress("\n".join(today).encode())
    )
    page = "<page><title>Title</title><ns>0</ns><revision><text>{}</text></revision></page>\n"
    dump = "<mediawiki>\n" + "".join(map(page.format, today)) + "</mediawiki>\n"
    dump_file = folder / "dewiki-latest-pages-articles-multistream.xml.bz2"
    dump_file.write_bytes(bz2.compress(dump.encode()))


def write_labelled_sets(folder):
    rows = [f"{left}\t{right}\t{score}" for left, right, score in SIMILARITIES]
    texts.write(folder / "wordsim353.tsv", rows)
    texts.write(folder / "rw.txt", rows)
    texts.write(folder / "questions-words.txt", [": family", "man king woman ferry"])
    texts.write(folder / "typos.txt", ["catt cat", "pianno piano"])
    for name, seed in (("tickets.csv", 0), ("test.csv", 1)):
        tickets = [f"{text},{team}" for text, [team] in texts.labelled(seed=seed)]
        texts.write(folder / name, ["text,team", *tickets])
    texts.write_labelled(folder / "cooking.train", texts.labelled(several=True))


@pytest.fixture(scope="module")
def users_files(train_here, language_identifier, tmp_path_factory):
    """The texts, labelled sets and models that the examples take for granted."""
    folder = tmp_path_factory.mktemp("user")
    write_texts(folder)
    write_labelled_sets(folder)
    shutil.copy(language_identifier, folder)
    # Few buckets keep an exported .bin small. The rest is as the command would train.
    settings = {"epochs": 5, "frequent_threshold": 1e-4, "buckets": 20_000}
    train_here(folder / "corpus.txt", folder / "older", seed=1, **settings)
    train_here(folder / "corpus.txt", folder / "model", **settings)
    assert sisg("publish", folder / "model", "--to", folder / "root").code == 0
    for name in ("conf", "deploy"):
        shutil.copytree(PROJECT / name, folder / name)
    return folder


@pytest.fixture
def here(users_files, tmp_path, monkeypatch):
    """The program's working folder, with a copy of the user's files."""
    folder = shutil.copytree(users_files, tmp_path / "here")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def variables(spark, here):
    """The variables that the Python examples take for granted."""
    spark.createDataFrame([("catt",)], "query string").createOrReplaceTempView("searches")
    posts = [(line, line.replace("piano", "New York"), float("cat" in line)) for line in lines(300)]
    spark.createDataFrame([("This is it.",)], "text string").createOrReplaceTempView("pages")
    tickets = [(text, team) for text, [team] in texts.labelled()]
    people = [("Cello Works", "1 Ferry Road", "nl"), ("Celo Works", "1 Ferry Rd", "nl")]
    names = ["Cello bow 4/4", "cello bows 4/4", "Onion skillet", "ferry"]
    return {
        "here": here,  # Spark's JVM keeps the working folder that it started in
        "spark": spark,
        "posts": spark.createDataFrame(posts, "body string, text string, label double"),
        "tickets": spark.createDataFrame(tickets, "text string, team string"),
        "products": spark.createDataFrame(list(enumerate(names)), "id int, name string"),
        "customers": spark.createDataFrame(people, "name string, street string, country string"),
        "accounts": spark.createDataFrame(people, "holder string, address string, nation string"),
        "offers": spark.createDataFrame([("onoin skilet",)], "title string"),
        "tokenizer": Tokenizer(inputCol="body", outputCol="tokens"),
        "classifier": NaiveBayes(modelType="gaussian"),
    }


def display(value):
    if isinstance(value, DataFrame):
        print(value.schema.simpleString())
        value.show(truncate=False)
    elif value is not None:
        print(repr(value))


def check_output(code, output):
    for text in re.findall(r"^(?:#|--) prints: (.*)", code, re.M):
        assert text in output


@pytest.mark.parametrize("program", programs(".sh"))
@pytest.mark.usefixtures("commands_share_spark")
def test_a_shell_program_works(program, here, tmp_path):
    code = upgraded(program.read_text())
    log = tmp_path / "output"
    texts.write(tmp_path / "spark-defaults.conf", ["spark.ui.enabled false"])
    env = {
        "PATH": os.pathsep.join([str(tmp_path), str(BIN), os.environ["PATH"]]),
        "SPARK_CONF_DIR": str(tmp_path),
        "MODEL_VERSION": sisg_spark.load("model").version,
    }
    relay = Relay(tmp_path, ["sisg"], lambda _, *arguments: sisg(*arguments))
    with relay, log.open("w") as output:
        shell = start("/bin/bash", "-ec", code, env=env, stdout=output, stderr=output)
        relay.serve(shell)
    assert shell.returncode == 0, log.read_text()[-3000:]
    check_output(code, log.read_text())


@pytest.mark.parametrize("program", programs(".py"))
def test_a_python_program_works(program, variables, capsys):
    """Each expression is displayed, as in a notebook, so that lazy DataFrames are computed."""
    code = upgraded(program.read_text())
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.Expr):
            expression = compile(ast.Expression(statement.value), program, "eval")
            display(eval(expression, variables))
        else:
            exec(compile(ast.Module([statement], type_ignores=[]), program, "exec"), variables)
    check_output(code, capsys.readouterr().out)


@pytest.mark.parametrize("program", programs(".sql"))
def test_a_query_works(program, spark, here, capsys):
    code = upgraded(program.read_text())
    sisg_spark.register(spark, here / "model")
    display(spark.sql(code))
    check_output(code, capsys.readouterr().out)
