"""The memory of a search function, for phrases of a corpus.

    search.py MODEL CORPUS [--megabytes N ...] [--words N]

The limit is 50 MB of text. Shorter phrases make more rows of it, and each row has a vector.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from measuring import BIN, measure, summary

PROGRAM = """
import sys, sisg_spark
from pyspark.sql import SparkSession
model, folder = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
rows = spark.read.parquet(f"{folder}/rows")
sisg_spark.register(spark, model).register_search("find", rows, "text", "id")
rows.limit(1000).selectExpr("find(text, 10)").collect()
"""


def phrases(corpus, megabytes, length):
    with corpus.open("rb") as file:
        words = file.read(int(megabytes * 2**20)).decode(errors="ignore").split()
    return [" ".join(words[start : start + length]) for start in range(0, len(words), length)]


def main(options, folder):
    (folder / "job.py").write_text(PROGRAM)
    for megabytes in options.megabytes:
        texts = phrases(options.corpus, megabytes, options.words)
        pd.DataFrame({"id": range(len(texts)), "text": texts}).to_parquet(folder / "rows")
        spark = ["--master", "local[1]", "--conf", "spark.ui.enabled=false"]
        measured = measure(BIN / "spark-submit", *spark, folder / "job.py", options.model, folder)
        print(f"{megabytes} MB, {len(texts):,} rows: {summary(measured)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[5, 50])
    parser.add_argument("--words", type=int, default=6)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
