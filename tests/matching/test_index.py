"""The index of texts, against the formula and against a search with no shortlists."""

import math
import random
import re
from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest

from sisg_spark.matching import index
from sisg_spark.vectors.vectors import unit
from tests.support import texts
from tests.support.records import packed, people, similarity_of


def search(model, rows, queries, k, meaning=0.2, *, keyed=False):
    """Return for each query a dictionary from row to similarity, best first."""
    rows = packed(rows, keyed=keyed)
    row_index = index.Index(rows, similarity_of(model, rows, meaning))
    matches = row_index.search(packed(queries, keyed=keyed), k)
    results = []
    for start, stop in pairwise(matches.rows.starts):
        pairs = zip(matches.rows.values[start:stop], matches.similarities[start:stop], strict=True)
        results.append(dict(pairs))
    return results


def ngram_counts(text):
    counts = Counter()
    for word in re.sub(r"(?<=\b\w) (?=\w\b)", "", text).split():  # Initials are run together.
        wrapped = f"<{word}>"
        for size in (2, 3, 4):
            counts.update(wrapped[start : start + size] for start in range(len(wrapped) - size + 1))
    return counts


def naive_scores(model, rows, query):
    rows_with_ngram = Counter()
    for row in rows:
        rows_with_ngram.update(set(ngram_counts(row)))

    def tf_idf(text):
        weights = {}
        for ngram, count in ngram_counts(text).items():
            idf = 1 + math.log((1 + len(rows)) / (1 + rows_with_ngram[ngram]))
            weights[ngram] = (1 + math.log(count)) * idf
        length = math.hypot(*weights.values())
        return Counter({ngram: weight / length for ngram, weight in weights.items()})

    def cosine(left, right):
        return sum(weight * right[ngram] for ngram, weight in left.items())

    spelling = np.array([cosine(tf_idf(query), tf_idf(row)) for row in rows])
    vectors = unit(model.text_vectors([query, *rows], "weighted"))
    meaning = vectors[1:] @ vectors[0]
    return 0.8 * spelling + 0.2 * meaning


def titles(count, seed):
    generator = random.Random(seed)
    words = [word for word in " ".join(texts.lines(99)).split() if word.isalpha()]
    return [" ".join(generator.choices(words, k=generator.randint(1, 4))) for _ in range(count)]


@pytest.mark.parametrize("query", ["celo and piano", "kettle", "ferry ferry to the lighthouse"])
def test_scores_are_those_of_the_formula(model, query):
    rows = titles(60, 0)
    wanted = naive_scores(model, rows, query)
    [found] = search(model, rows, [query], 5)
    assert list(found.values()) == pytest.approx(sorted(wanted, reverse=True)[:5], abs=2e-3)
    assert list(found.values()) == pytest.approx(wanted[list(found)], abs=2e-3)


@pytest.mark.parametrize("meaning", [0, 0.2, 1])
def test_shortlists_find_what_an_exact_search_does(model, monkeypatch, meaning):
    rows = titles(4000, seed=1)
    queries = titles(100, seed=2)
    monkeypatch.setattr(index, "_COMPARED", 400)
    monkeypatch.setattr(index, "_POSTINGS", 4000)
    quick = search(model, rows, queries, 1, meaning)

    monkeypatch.setattr(index, "_COMPARED", len(rows))
    monkeypatch.setattr(index, "_SHORTLIST", len(rows))
    monkeypatch.setattr(index, "_POSTINGS", 10**6)
    exact = search(model, rows, queries, 1, meaning)

    hits = 0
    for found, best in zip(quick, exact, strict=True):
        hits += max(found.values()) > max(best.values()) - 1e-6
    assert hits >= 95


def test_hyphens_ties_and_texts_with_no_words(model):
    rows = ["KX-TS108W phone", "KX-TS208W phone", "zzqq", "zzqq", "!"]
    code, twins, nothing = search(model, rows, ["kxts108w", "ZZQQ", "?"], 2)
    assert list(code) == [0, 1]
    assert list(twins) == [2, 3]
    assert nothing == {}
    assert list(twins.values()) == pytest.approx([1, 1])  # though the model has no vector for it


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("Lodz", ["Lodi", "Lods", "Łódź"]),
        ("Sao Tome", ["Sao Tomas", "São Tomé"]),
        ("Næstved Þórshöfn", ["Nastved", "Naestved Thorshofn"]),
        ("I.B.M.", ["B&M", "M. I. Brown", "IBM"]),
        ("Akzo NV", ["Akzo", "AKZO N. V."]),
        ("J R R Tolkien", ["Tolkien", "J.R.R. Tolkien"]),
        ("США", ["Сша и Канада", "С.Ш.А."]),
    ],
)
def test_accents_and_the_dots_of_initials_are_no_difference(model, query, rows):
    [found] = search(model, rows, [query], 1)
    assert found == {len(rows) - 1: 1}


@pytest.mark.parametrize("rows", [["かき", "がき"], ["कल", "काल"], ["a T-shirt", "at-shirt"]])
def test_marks_that_are_letters_stay_and_a_hyphen_makes_no_initial(model, rows):
    for row, found in enumerate(search(model, rows, rows, 2, meaning=0)):
        assert [other for other, similarity in found.items() if similarity == 1] == [row]


def test_the_identical_text_wins_a_tie_that_overflows_the_shortlist(model):
    rows = [" ".join(words) for words in permutations(["ann", "bo", "cy", "di", "ed"])]
    assert search(model, rows, rows, 1) == [{row: 1} for row in range(len(rows))]


def test_a_missing_value_is_no_evidence(model):
    rows = [("acme", "elm road"), ("acme", None), ("ACME", "main street"), ("acne", None)]
    full, partial = search(model, rows, [("acme", "main street"), ("acme", "?")], 4, meaning=0)
    assert list(full)[:3] == [2, 1, 0]
    assert full[1] == 1
    assert [partial[row] for row in range(3)] == [1, 1, 1]
    assert partial[3] < 0.5  # Two missing streets do not agree.


def test_a_column_weighs_by_how_rarely_it_agrees(model):
    rows = [(name, town) for _, name, _, town in people(300, copies=1)]
    name, town = rows[0]
    other_town = next(other for _, other in rows if other != town)
    rows.append((None, other_town))
    [found] = search(model, rows, [(name, other_town)], 1000, meaning=0)
    assert next(iter(found)) == 0
    assert found[0] > 0.8
    assert found[300] < 0.4  # A town alone identifies nobody.


@pytest.mark.parametrize("meaning", [0, 1])
def test_a_query_finds_only_its_own_key(model, meaning):
    rows = [("a", "kettle")] * 100 + [("b", "kettles")] + [("c", "kettle")] * 100
    queries = [("b", "kettle"), ("bb", "kettle"), ("c", "kettle")]
    in_b, in_none, in_c = search(model, rows, queries, 2, meaning, keyed=True)
    assert (list(in_b), in_none, list(in_c)) == ([100], {}, [101, 102])
