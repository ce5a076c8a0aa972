"""The same program with MLlib's Word2Vec and with ours, at their defaults.

    mllib.py CORPUS SETS TASKS

TASKS has Banking77. The classifier, which needs scikit-learn, gets the mean vector of a question,
from a model of its training questions alone.
"""

import argparse
import random
import re
import time
from pathlib import Path

import measuring  # noqa: F401 - for its environment
import numpy as np
import pandas as pd
from pyspark.ml import feature
from pyspark.sql import SparkSession
from scipy.stats import spearmanr
from scoring import SIMILARITY
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sisg_spark import ml


def baskets():
    """Each basket keeps to one group of ten ids."""
    chance = random.Random(0)
    ids = [str(number) for number in chance.sample(range(10**5, 10**6), 2000)]
    groups = [ids[group::200] for group in range(200)]

    def score(vectors_of):
        table = unit(vectors_of([[each] for each in ids]))
        nearest = np.argsort(-table @ table.T)[:, 1:6]
        return np.mean(nearest % 200 == np.arange(2000)[:, None] % 200)

    return [chance.choices(chance.choice(groups), k=8) for _ in range(50_000)], score


def similarity(options, share):
    lines = options.corpus.read_text().splitlines()
    *sides, human = np.loadtxt(options.sets / SIMILARITY["men"], str).T.tolist()

    def score(vectors_of):
        a, b = (unit(vectors_of([[word] for word in side])) for side in sides)
        return spearmanr(np.array(human, float), (a * b).sum(axis=1)).statistic

    return [line.split() for line in lines[: int(share * len(lines))]], score


def classifier(options):
    train, test = (pd.read_csv(options.tasks / f"banking77-{n}.csv") for n in ("train", "test"))
    tokens = [[re.findall(r"\w+", text.lower()) for text in each.text] for each in (train, test)]

    def score(vectors_of):
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
        return model.fit(vectors_of(tokens[0]), train.category).score(
            vectors_of(tokens[1]), test.category
        )

    return tokens[0], score


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1)[:, None].clip(1e-12)


def jobs(options):
    yield "baskets", *baskets()
    yield "Banking77", *classifier(options)
    yield "MEN, a fifth", *similarity(options, 0.2)
    yield "MEN, all", *similarity(options, 1)


def main(options):
    conf = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    conf |= {"spark.driver.memory": "4g", "spark.ui.showConsoleProgress": "false"}
    spark = SparkSession.builder.master("local[2]").config(map=conf).getOrCreate()

    spark.sparkContext.setLogLevel("ERROR")

    def frame(sentences):
        return spark.createDataFrame(pd.DataFrame({"tokens": sentences}), "tokens array<string>")

    for name, sentences, score in jobs(options):
        rows = frame(sentences).cache()
        rows.count()
        for library in (feature, ml):
            started = time.perf_counter()
            model = library.Word2Vec(inputCol="tokens", outputCol="vector", seed=1).fit(rows)
            seconds = time.perf_counter() - started

            def vectors_of(some, model=model):
                return np.array(
                    [row.vector.toArray() for row in model.transform(frame(some)).collect()]
                )

            print(
                f"{name}, {library.__name__}: {100 * score(vectors_of):.1f} in {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("corpus", "sets", "tasks"):
        parser.add_argument(argument, type=Path)
    main(parser.parse_args())
