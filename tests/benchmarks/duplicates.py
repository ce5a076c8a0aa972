"""`duplicates` with no threshold, beside Splink and TF-IDF with connected components.

    duplicates.py MODEL SETS [--only TABLE ...] [--peers]

The peers need splink and scikit-learn. Each is scored at one threshold for all tables, and at the
threshold that the answers show to be best for each table.
"""

import argparse
import logging
from pathlib import Path

import measuring  # noqa: F401  It sets Spark's environment.
import numpy as np
from labelled_tables import TABLES, score
from pyspark.sql import SparkSession
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import sisg_spark

COSINES = np.arange(0.4, 0.96, 0.05).round(2)
PROBABILITIES = [0.01, 0.1, 0.5, 0.9, 0.99, 0.999]


def ours(spark, sisg, table, meaning):
    columns = list(table.columns[:-1])
    values = table.astype(object).where(table.notna(), None).values.tolist()
    rows = spark.createDataFrame(values, ", ".join(f"`{name}` string" for name in table.columns))
    found = sisg.duplicates(rows, columns, meaning=meaning).select("truth", "cluster").toPandas()
    return score(found.truth, found.cluster)


def tf_idf(table):
    """Join the columns into one text, and link the rows whose cosine reaches a threshold."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = table.drop(columns="truth").fillna("").agg(" ".join, axis=1)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    vectors = vectorizer.fit_transform(texts).astype(np.float32)
    distinct_of_rows, _ = texts.factorize()
    vectors = vectors[np.unique(distinct_of_rows, return_index=True)[1]]
    blocks = []
    for start in range(0, vectors.shape[0], 1000):
        block = vectors[start : start + 1000] @ vectors.T
        blocks.append(block.multiply(block >= COSINES[0]))
    cosines = sparse.vstack(blocks)

    scores = {}
    for least in COSINES:
        _, components = connected_components(cosines >= least)
        scores[least] = score(table.truth, components[distinct_of_rows])
    return scores


def cleaned(column):
    return column.str.lower().str.replace(r"\W+", " ", regex=True).str.strip()


def splink(table):
    """One setup for all tables: Jaro-Winkler levels and term frequencies, trained by EM."""
    import splink.comparison_library as comparisons
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    rows = table.drop(columns="truth").apply(cleaned).add_prefix("c_")
    columns = list(rows.nunique().sort_values(ascending=False).index)
    blocks = [block_on(f"substr({column}, 1, 4)") for column in columns[:4]]
    levels = [comparisons.JaroWinklerAtThresholds(name, [0.95, 0.88, 0.7]) for name in columns]
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=[level.configure(term_frequency_adjustments=True) for level in levels],
        blocking_rules_to_generate_predictions=blocks,
    )
    database = DuckDBAPI()
    linker = Linker(database.register(rows.assign(unique_id=range(len(rows)))), settings)
    logging.getLogger("splink").setLevel(logging.ERROR)
    training = linker.training
    training.estimate_probability_two_random_records_match([block_on(*columns[:2])], recall=0.7)
    training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    # EM cannot train the column that it blocks on, so a lone column is trained on all pairs.
    for rule in map(block_on, columns[:2]) if len(columns) > 1 else ["1 = 1"]:
        training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=PROBABILITIES[0])
    pairs = pairs.as_pandas_dataframe()

    ends = pairs.unique_id_l, pairs.unique_id_r
    graph = sparse.csr_array((pairs.match_probability, ends), (len(rows), len(rows)))
    return {
        least: score(table.truth, connected_components(graph >= least)[1])
        for least in PROBABILITIES
    }


def main(options):
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
    sisg = sisg_spark.register(spark, options.model)
    for name in options.only:
        table = TABLES[name](options.sets)
        line = f"{name}, {len(table):,} rows:"
        for meaning in (0, 0.1):
            line += f" meaning={meaning} {ours(spark, sisg, table, meaning):.3f};"
        for peer, fixed in {tf_idf: 0.7, splink: 0.9}.items() if options.peers else ():
            try:
                scores = peer(table)
            except Exception as error:  # Splink cannot train on a table with no exact duplicates.
                line += f" {peer.__name__} fails with {type(error).__name__};"
                continue
            line += f" {peer.__name__} {scores[fixed]:.3f} at {fixed},"
            line += f" {max(scores.values()):.3f} at best;"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "sets"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", choices=TABLES, nargs="+", default=TABLES)
    parser.add_argument("--peers", action="store_true")
    main(parser.parse_args())
