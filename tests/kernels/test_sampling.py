from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from sisg_spark.kernels.sampling import (
    Distribution,
    Examples,
    Sampler,
    SamplingOptions,
    draw_examples,
    draw_negatives,
    subsample,
)


def sampler(counts, options=SamplingOptions(False, 5, 5), threshold=0):  # noqa: B008
    return Sampler.start(options, Distribution.of(np.array(counts), threshold), [7])


def all_examples(text, options, words):
    source, buffer, position = sampler([1] * words, options), Examples.buffer(options), 0
    while position < len(text):
        position = draw_examples(np.array(text, np.int32), position, source, buffer)
        for (a, c), (b, d) in zip(
            buffer.starts, buffer.starts[1 : buffer.size[0] + 1], strict=False
        ):
            yield buffer.sources[a:b].tolist(), buffer.targets[c:d].tolist()


@given(counts=st.lists(st.integers(1, 10**12), min_size=1, max_size=40))
def test_the_alias_table_holds_the_exact_distribution(counts):
    own, other = Distribution.of(np.array(counts), 0).alias.T
    chance = (own + 1.0) / 2**32
    implied = (chance + np.bincount(other, 1 - chance, len(counts))) / len(counts)
    np.testing.assert_allclose(implied, np.sqrt(counts) / np.sqrt(counts).sum(), atol=1e-9)


def test_negatives_follow_the_root_of_the_count():
    drawn = np.empty(160_000, np.int32)
    draw_negatives(sampler([100, 16, 1, 1]), drawn)
    assert chisquare(np.bincount(drawn), [100_000, 40_000, 10_000, 10_000]).pvalue > 0.001


def test_a_token_is_kept_as_fasttext_keeps_it():
    tokens = np.array([0, 1, -1] * 100_000, np.int32)
    kept = Counter(tokens[: subsample(tokens, sampler([9999, 1], threshold=0.01))].tolist())
    assert (kept[1], kept[-1]) == (100_000, 100_000)
    assert kept[0] == pytest.approx(100_000 * (0.1 + 0.01), rel=0.03)


@pytest.mark.parametrize("cbow", [False, True])
def test_windows_are_symmetric_and_stay_within_their_sentence(cbow):
    sentences = [list(range(5000)), [5000], [5001, 5002], list(range(5003, 5010))]
    text = [word for sentence in sentences for word in [*sentence, -1]]
    reaches, centres = Counter(), []
    for sources, pairs in all_examples(text, SamplingOptions(cbow, 3, 1), 5010):
        targets = [pair[0] for pair in pairs]
        [centre], around = (targets, sources) if cbow else (sources, targets)
        [sentence] = [sentence for sentence in sentences if centre in sentence]
        reach = max(abs(word - centre) for word in around)
        within = range(max(centre - reach, sentence[0]), min(centre + reach, sentence[-1]) + 1)
        assert around == [word for word in within if word != centre]
        reaches[reach] += 1
        centres.append(centre)
    assert centres == [word for word in range(5010) if word != 5000]
    assert sorted(reaches) == [1, 2, 3]
    assert chisquare(list(reaches.values())).pvalue > 0.001


@pytest.mark.parametrize("reuse", [1, 3, 16])
def test_each_negative_is_used_exactly_reuse_times(reuse):
    examples = all_examples([0] * 10_000, SamplingOptions(False, 1, 5, reuse), 3_000_000)
    uses = Counter(word for _, pairs in examples for pair in pairs for word in pair[1:])
    [(commonest, words)] = Counter(uses.values()).most_common(1)
    assert commonest == reuse
    assert words * reuse > 0.9 * uses.total()  # all but those in the pool at the start and end
