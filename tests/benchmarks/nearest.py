"""What sisg_nearest does to a batch of words, beside the exact search, without Spark.

nearest.py MODEL
"""

import sys
import time

import numpy as np
import pyarrow as pa

from sisg_spark.lookup.neighbours import nearest
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def main(model):
    served = SqlFunctions.of(StoredModel.at(Location.of(model)))
    vectors, words = served.vectors, served.vectors.lexicon.words
    asked = np.random.default_rng(0).choice(len(words), 10_000, replace=False)
    _, building = timed(served.nearest, pa.array(["cat"]))
    found, ours = timed(served.nearest, words.take(asked))
    exact, theirs = timed(nearest, vectors, vectors.word_rows.take(asked), 10, asked[:, None])
    names = found.flatten().field("word").to_numpy(zero_copy_only=False).reshape(-1, 10)
    wanted = words.take(exact.words.values).to_numpy(zero_copy_only=False).reshape(-1, 10)
    recall = np.mean([len(set(a) & set(b)) for a, b in zip(names, wanted, strict=True)]) / 10
    print(f"{len(words):,} words: first call {building:.1f} s; {len(asked) / ours:,.0f} a second,")
    print(f"{theirs / ours:.1f}x the exact search, with {recall:.1%} of its words")


if __name__ == "__main__":
    main(*sys.argv[1:])
