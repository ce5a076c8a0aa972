"""The search for the words a few edits away, against the plain table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark.spelling.edit_distance import index_words, likeliest
from sisg_spark.spelling.letters import code_points


def distance(left, right):
    """The plain table of the Damerau-Levenshtein distance, in which a swap is one edit."""
    table = {(i, 0): i for i in range(len(left) + 1)}
    table |= {(0, j): j for j in range(len(right) + 1)}
    for i, j in np.ndindex(len(left), len(right)):
        replacement = table[i, j] + (left[i] != right[j])
        ways = [replacement, table[i, j + 1] + 1, table[i + 1, j] + 1]
        if i > 0 and j > 0 and left[i] == right[j - 1] and left[i - 1] == right[j]:
            ways.append(table[i - 1, j - 1] + 1)
        table[i + 1, j + 1] = min(ways)
    return table[len(left), len(right)]


@pytest.fixture(scope="module")
def words():
    random = np.random.default_rng(0)
    lengths = random.integers(2, 12, 300)
    return sorted({"".join(random.choice(list("abя"), length)) for length in lengths})


def index_of(words):
    return index_words(code_points(words), np.zeros(len(words), np.float32))


@pytest.fixture(scope="module")
def dictionary(words):
    return index_of(words)


def candidates(typo, words, dictionary):
    [rows] = likeliest(code_points([typo]), dictionary, len(words)).rows
    return [words[row] for row in rows if row >= 0]


@given(typo=st.text("abя", min_size=3, max_size=12))
def test_the_candidates_are_the_words_within_a_few_edits(words, dictionary, typo):
    always = 1 if len(typo) == 3 else 2
    at_most = 3 if len(typo) >= 8 else always
    distances = {word: distance(typo, word) for word in words}
    found = set(candidates(typo, words, dictionary))
    assert found >= {word for word in words if distances[word] <= always}
    assert found <= {word for word in words if distances[word] <= at_most}


@pytest.mark.parametrize(
    ("typo", "likeliest_first"),
    [
        ("vulberabuilty", ["vulnerability"]),  # three edits
        ("cark", ["carl", "carp"]),  # the next key
        ("bace", ["base", "bale"]),  # the same sound
        ("x" * 40, ["x" * 39]),
    ],
)
def test_likelier_edits_rank_first(typo, likeliest_first):
    words = likeliest_first[::-1]
    assert candidates(typo, words, index_of(words)) == likeliest_first
