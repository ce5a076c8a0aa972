from itertools import pairwise

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark.text.pairs import NO_WORD, PairIndex
from sisg_spark.text.phrases import Phrases
from sisg_spark.text.tokenizers import intern

WORD = st.sampled_from(["a", "b", "c", "d", "a_b"])
TABLE = st.lists(st.lists(WORD, min_size=2, max_size=3).map(tuple), min_size=1, unique=True)


def phrases_of(table):
    rows = [(*phrase, "")[:3] for phrase in table]
    words = [row[column] for column in range(3) for row in rows]
    return Phrases(pa.array(words, pa.large_string()), "_")


def joined_slowly(table, text):
    is_used, starts = [False] * len(text), {}
    for phrase in table:
        for at in range(len(text)):
            span = slice(at, at + len(phrase))
            if tuple(text[span]) == phrase and not any(is_used[span]):
                is_used[span] = [True] * len(phrase)
                starts[at] = "_".join(phrase)
    return [starts.get(at, word) for at, word in enumerate(text) if at in starts or not is_used[at]]


@given(table=TABLE, texts=st.lists(st.lists(WORD | st.just("other"), max_size=12), max_size=4))
def test_earlier_rows_win_and_no_phrase_crosses_from_text_to_text(table, texts):
    words, (starts, ids) = phrases_of(table).joined(intern(pa.array(texts, pa.list_(pa.string()))))
    tokens = words.take(ids).to_pylist()
    found = [tokens[start:stop] for start, stop in pairwise(starts)]
    assert found == [joined_slowly(table, text) for text in texts]
    for text, expected in zip(texts, found, strict=True):
        alone = phrases_of(table).joined_in_one([word.encode() for word in text])
        assert [token.decode() for token in alone] == expected
    assert len(set(words.to_pylist())) == len(words)


def test_the_index_finds_what_a_dictionary_does():
    chance = np.random.default_rng(0)
    numbers = chance.choice([*range(200), NO_WORD - 1, NO_WORD], (2, 20_000))
    known = np.unique(numbers[:, :5000], axis=1)
    rows = {pair: row for row, pair in enumerate(zip(*known.tolist(), strict=True))}
    asked = enumerate(zip(*numbers.tolist(), strict=True))
    places, found = PairIndex(*known).find(*numbers)
    expected = [(place, rows[pair]) for place, pair in asked if pair in rows]
    assert list(zip(places, found, strict=True)) == expected
