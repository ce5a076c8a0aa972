"""Matching, sentence similarity and classification, beside the plain tools.

    tasks.py MODEL SETS MEN [--half dev|test]

SETS has the public files that are named below. It needs scikit-learn.
`dev` is for tuning: STS-B's own, and every other product.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import sisg_spark
from sisg_spark.matching.index import Index
from sisg_spark.matching.records import of_texts
from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.tfidf import Pairs
from sisg_spark.matching.weights import Frequencies, Weights
from sisg_spark.vectors.vectors import unit


def characters():
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)


def records_of(texts):
    return of_texts(pa.array(list(texts)))


def similarity_for(model, left, right, meaning):
    weights = Weights.of([Frequencies.of([left.unique(), right.unique()], columns=1)], columns=1)
    return Similarity(model._vectors, weights, meaning)


def best_rows(model, queries, rows, meaning):
    """What `match` gives, without Spark."""
    queries, rows = records_of(queries), records_of(rows)
    found = Index(rows, similarity_for(model, queries, rows, meaning)).search(queries, 1).rows
    return np.where(found.lengths, found.values.take(found.starts[:-1], mode="clip"), -1)


def retrieval(name, model, queries, rows, wanted, labels):
    tf_idf = characters().fit([*queries, *rows])
    plain = (tf_idf.transform(queries) @ tf_idf.transform(rows).T).argmax(axis=1).A1
    found = {"character TF-IDF": plain}
    found |= {f"meaning={m}": best_rows(model, queries, rows, m) for m in (0, 0.1, 0.5, 1)}
    report(name, {key: np.mean(np.array(labels)[best] == wanted) for key, best in found.items()})


def products(model, options):
    abt, buy = (pd.read_csv(options.sets / f"abt-buy-{shop}.csv") for shop in ("abt", "buy"))
    abt = abt[abt.unique_id.isin(buy.unique_id)]
    for name, some in {"dev": abt[::2], "test": abt[1::2], "all": abt}.items():
        if name == "dev" or options.half == "test":
            retrieval(
                f"Abt-Buy, {name}", model, some.title, buy.title, some.unique_id, buy.unique_id
            )


def synonyms(model, options):
    """Find a word's partner, among all partners, in the pairs that people rated most alike."""
    pairs = pd.read_csv(options.men, sep=r"\s+", header=None).nlargest(300, 2)
    pairs = pairs[pairs.index % 2 == (options.half == "test")].drop_duplicates(0)
    retrieval("MEN", model, pairs[0], pairs[1], pairs[1], pairs[1])


def sentences(model, options):
    pairs = pd.read_csv(options.sets / f"stsb-{options.half}.csv", header=None)
    tf_idf = characters().fit([*pairs[0], *pairs[1]])
    cosines = {
        "character TF-IDF": tf_idf.transform(pairs[0])
        .multiply(tf_idf.transform(pairs[1]))
        .sum(1)
        .A1
    }
    for pooling in ("mean", "weighted"):
        a, b = (unit(model.text_vectors(pairs[side], pooling)) for side in (0, 1))
        cosines[pooling] = (a * b).sum(axis=1)
    cosines["match's mix"] = similarities(model, pairs[0], pairs[1])
    report("STS-B", {key: spearmanr(found, pairs[2])[0] for key, found in cosines.items()})


def similarities(model, left, right):
    left, right = records_of(left), records_of(right)
    similarity = similarity_for(model, left, right, meaning=0.1)
    rows = np.arange(len(left))
    encoded = similarity.encode(left), similarity.encode(right)
    return similarity.of_values(*encoded, Pairs(rows, rows))[:, 0]


def intents(model, options):
    if options.half == "dev":
        return
    train, test = (
        pd.read_csv(options.sets / f"banking77-{part}.csv") for part in ("train", "test")
    )
    features = {
        pooling: lambda texts, p=pooling: unit(model.text_vectors(texts, p))
        for pooling in ("mean", "weighted")
    }
    features["character TF-IDF"] = characters().set_params(min_df=2).fit(train.text).transform
    scores = {}
    for name, of in features.items():
        classifier = LogisticRegression(C=30, max_iter=300).fit(of(train.text), train.category)
        scores[name] = classifier.score(of(test.text), test.category)
    report("Banking77", scores)


def report(name, scores):
    print(
        f"{name}:",
        ", ".join(f"{key} {100 * score:.1f}" for key, score in scores.items()),
        flush=True,
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (products, synonyms, sentences, intents)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "sets", "men"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--half", choices=("dev", "test"), default="dev")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](sisg_spark.load(arguments.model), arguments)
