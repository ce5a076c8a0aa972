"""What a task of `duplicates` does, with no JVM."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from sisg_spark.matching.duplicate_tasks import Deduplication, windows
from sisg_spark.matching.linkage import levels
from sisg_spark.matching.minhash import minhashes
from sisg_spark.matching.neighbours import Neighbours
from sisg_spark.matching.tfidf import Pairs
from sisg_spark.vectors.served import ServedModel
from tests.support.records import made_up_word, packed, people, similarity_of, weights_of, with_typo


@pytest.fixture
def clusters_of(model):
    def clusters_of(rows, min_similarity=None, *, keyed=False, rival=0.0):
        """Return a cluster for each row, numbered as they first occur, or None if it is dropped."""
        of_rows = packed(rows, keyed=keyed).to_pylist()
        copies = Counter(of_rows)
        records = pa.array(list(copies))
        zeros = np.zeros(len(records), np.int64)
        columns = {"record": records, "key": zeros, "size": zeros + 1, "id": range(len(records))}
        columns |= {"copies": list(copies.values()), "cluster": zeros, "rival": zeros + rival}
        batches = pa.table(columns | {"route": zeros}).to_batches()

        served = ServedModel(model._stored.location, model.version)
        tasks = Deduplication(served, weights_of(records), 0, min_similarity, len(records))
        found = pa.Table.from_batches(tasks.clustered(1, batches)).to_pydict()
        clusters = dict(zip(found["record"], found["cluster"], strict=True))
        return numbered([clusters.get(record) for record in of_rows])

    return clusters_of


def numbered(labels):
    numbers = {None: None}
    return [numbers.setdefault(label, len(numbers) - 1) for label in labels]


def variants(name, count):
    chance = random.Random(0)
    return [with_typo(chance, name) for _ in range(count)]


@pytest.mark.parametrize("copies", [1, 2, 5])
def test_people_are_found_with_no_threshold(clusters_of, copies):
    rows = people(200, copies)
    assert clusters_of([row[1:] for row in rows]) == [row[0] for row in rows]


@pytest.mark.parametrize("min_similarity", [None, 0.5])
@pytest.mark.parametrize("spellings", [variants, lambda name, count: [name] * count])
def test_one_link_does_not_join_two_large_clusters(clusters_of, spellings, min_similarity):
    first, second = "northern gateway logistics limited", "bluewater pharmaceutical research"
    others = [name for _, name, _, _ in people(300, copies=1)]
    rows = [*spellings(first, 300), *spellings(second, 40), f"{first} {second}", *others]
    assert clusters_of(rows, min_similarity)[:340] == [0] * 300 + [1] * 40


def test_a_cluster_may_be_most_of_its_table(clusters_of):
    others = [name for _, name, _, _ in people(20, copies=1)]
    rows = [*variants("northern gateway logistics limited", 200), *others]
    assert clusters_of(rows) == [0] * 200 + list(range(1, 21))


def test_thousands_of_spellings_merge_in_few_rounds(model):
    spellings = ["acme" + "." * dots + "!" * marks for dots in range(60) for marks in range(50)]
    records = packed(sorted(spellings))
    neighbours = Neighbours(records, similarity_of(model, records, 0), heeds_numbers=False)
    rounds = list(levels(neighbours, np.ones(3000), np.arange(3000), floor=1))
    assert len(set(rounds[-1].clusters)) == 1
    assert len(rounds) < 20


def test_a_threshold_cuts_where_scipy_cuts_average_linkage(model, clusters_of):
    rows = sorted({name for _, name, _, _ in people(60, copies=4)})
    records = packed(rows)
    neighbours = Neighbours(records, similarity_of(model, records, 0), heeds_numbers=False)
    distances = 1 - neighbours.scores(Pairs(*map(np.array, np.triu_indices(len(rows), 1))))[0]
    wanted = np.array(fcluster(linkage(distances, "average"), 0.4, "distance"))
    found = np.array(clusters_of(rows, 0.6))
    together = np.triu(found == found[:, None], 1)
    wanted_together = np.triu(wanted == wanted[:, None], 1)
    assert wanted_together.sum() > 100
    assert (together != wanted_together).sum() < 0.1 * wanted_together.sum()


def test_the_houses_of_a_street_are_not_one_thing(clusters_of):
    chance = random.Random(0)
    streets = [f"{made_up_word(chance)} {made_up_word(chance)} avenue" for _ in range(20)]
    rows = [f"{number} {street}" for street in streets for number in range(1, 21)]
    assert len(set(clusters_of(rows))) > 0.95 * len(rows)


def test_a_record_with_few_values_joins_no_others_together(clusters_of):
    rows = [("Ann Lee", "Paris"), ("Bob Ray", "Paris"), (None, "Paris"), ("Cy Fox", "Rome")]
    ann, bob, _, _ = clusters_of(rows)
    assert ann != bob


def test_a_record_that_identifies_nothing_gets_no_cluster(clusters_of):
    rows = [(name, town) for _, name, _, town in people(300, copies=1)]
    assert clusters_of([(None, rows[0][1]), ("?", None), *rows])[:3] == [None, None, 0]


def test_keys_are_never_merged(clusters_of):
    rows = [("a", "acme ltd"), ("a", "Acme Ltd."), ("b", "acme ltd"), ("c", "acme ltd")]
    assert clusters_of(rows, keyed=True) == [0, 0, 1, 2]
    assert clusters_of(rows, 0, keyed=True) == [0, 0, 1, 2]


def test_a_rival_from_another_window_keeps_a_pair_apart(clusters_of):
    rows = ["bluewater research", "bluewater reserch"]
    assert clusters_of(rows) == [0, 0]
    assert clusters_of(rows, rival=0.8) == [0, 1]


def test_duplicates_share_most_minhashes_and_others_few(model):
    records = packed([row[1:] for row in people(200, copies=2)])
    similarity = similarity_of(model, records, 0)
    spellings = similarity.encode(records).spellings
    hashes = np.array([minhashes(spellings, similarity, seed) for seed in range(6)])
    assert (hashes[:, 0::2] == hashes[:, 1::2]).mean() > 0.6
    assert (hashes[:, 1:-1:2] == hashes[:, 2::2]).mean() < 0.05
    assert (hashes[0] == hashes[1]).mean() < 0.05


@pytest.mark.parametrize("batch_size", [1, 7, 100])
def test_windows_are_bounded_and_cut_only_a_large_route(batch_size):
    routes = [1] * 3 + [2] * 4 + [3] * 15 + [4] * 2
    rows = pa.table({"route": routes, "size": [1] * len(routes)}).to_batches(batch_size)
    found = [window["route"].to_pylist() for window in windows(rows, 5)]
    assert found == [[1] * 3 + [2] * 4, [3] * 11, [3] * 4 + [4] * 2]
