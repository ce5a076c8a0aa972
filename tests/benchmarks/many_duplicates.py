"""`duplicates` at scale, on made-up people whose ten columns are drawn from FEBRL's values.

    many_duplicates.py MODEL SETS [--rows N]

A person has from one to four rows. In each, every value may have a typo or be missing.
"""

import argparse
import random
import string
import tempfile
from pathlib import Path

import pandas as pd
from labelled_tables import febrl3, score
from measuring import BIN, measure, summary

PROGRAM = """
import sys, sisg_spark
from pyspark.sql import SparkSession
model, folder = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
people = spark.read.parquet(f"{folder}/people")
found = sisg_spark.register(spark, model).duplicates(people, people.columns[:-1])
found.write.parquet(f"{folder}/out")
"""
TYPOS = 0.12  # of the values
MISSING = 0.04


def garbled(chance, value):
    draw = chance.random()
    if draw < MISSING:
        return None
    if draw > MISSING + TYPOS:
        return value
    place = chance.randrange(len(value))
    wrong = chance.choice(string.digits if value.isdigit() else string.ascii_lowercase)
    return value[:place] + wrong + value[place + 1 :]


def people(sets, count):
    chance = random.Random(0)
    seen = febrl3(sets).drop(columns="truth")
    values = {column: seen[column].dropna().tolist() for column in seen}
    values["soc_sec_id"] = range(1_000_000, 10_000_000)
    values["date_of_birth"] = list(pd.date_range("1920", "2005").strftime("%Y%m%d"))
    rows = []
    while len(rows) < count:
        person = [str(chance.choice(choices)) for choices in values.values()]
        truth = len(rows)
        for _ in range(chance.choice([1, 1, 2, 2, 3, 4])):
            rows.append([*(garbled(chance, value) for value in person), truth])
    return pd.DataFrame(rows[:count], columns=[*values, "truth"]).sample(frac=1, random_state=0)


def main(options, folder):
    table = people(options.sets, options.rows)
    table.to_parquet(folder / "people", index=False, row_group_size=50_000)
    (folder / "job.py").write_text(PROGRAM)
    spark = ["--master", "local[2]", "--conf", "spark.ui.enabled=false"]
    measured = measure(BIN / "spark-submit", *spark, folder / "job.py", options.model, folder)
    found = pd.read_parquet(folder / "out", columns=["truth", "cluster"])
    print(f"{len(found):,} rows: {summary(measured)}; F1 {score(found.truth, found.cluster):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "sets"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
