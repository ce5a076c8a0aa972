import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark.kernels.deltas import add_deltas, deltas_between, row_curvature
from sisg_spark.kernels.merge import (
    BALANCE,
    RANK,
    DeltaSums,
    Scaling,
    Spectrum,
    apply,
    rebalancing,
    scale_by_curvature,
    scale_to_mean,
)
from sisg_spark.kernels.simd import Matrix
from sisg_spark.ragged import Ragged
from tests.support import naive

DIM = 15
SEEDS = st.integers(0, 2**32)


def landscape(random):
    """Return an eigenbasis, and moments that are all alike below the leading ones."""
    directions, _ = np.linalg.qr(random.normal(size=(DIM, DIM)))
    moments = np.append(np.full(DIM - RANK, 0.05), np.sort(random.uniform(0.1, 9, RANK)))
    spectrum = Spectrum.of(directions * moments @ directions.T, workers=32)
    moments[: DIM - RANK] *= 1.5  # the extra damping that 32 workers get
    return directions, moments, spectrum


def merged(total, curvature, workers, spectrum, damping=1.0):
    sums = DeltaSums(Matrix.of(total[None]), np.float32([curvature]), np.int32([workers]))
    scale_by_curvature(sums, spectrum, damping)
    return sums.delta.values[0, :DIM]


@given(seed=SEEDS, workers=st.integers(1, 64), power=st.floats(-7, 6))
def test_the_rule_equals_its_full_rank_twin(seed, workers, power):
    random = np.random.default_rng(seed)
    directions, moments, spectrum = landscape(random)
    total = random.normal(size=DIM)
    expected = naive.merged_change(total, 10**power, workers, directions, moments)
    np.testing.assert_allclose(merged(total, 10**power, workers, spectrum), expected, atol=1e-4)


@given(seed=SEEDS, workers=st.integers(2, 64), curvature=st.floats(0.01, 100))
def test_on_a_quadratic_loss_the_workers_end_where_one_pass_would(seed, workers, curvature):
    random = np.random.default_rng(seed)
    directions, moments, spectrum = landscape(random)
    to_minimum = random.normal(size=DIM)

    def descend(amount):
        return directions @ (-np.expm1(-amount * moments) * (directions.T @ to_minimum))

    total = workers * descend(curvature / workers)
    np.testing.assert_allclose(
        merged(total, curvature, workers, spectrum), descend(curvature), atol=1e-3
    )


def test_damping_leads_to_the_mean():
    *_, spectrum = landscape(np.random.default_rng(0))
    np.testing.assert_allclose(
        merged(np.ones(DIM), 1.0, 8, spectrum, damping=1e9), 1 / 8, rtol=1e-5
    )


@given(seed=SEEDS, dim=st.integers(1, 40), workers=st.integers(1, 5), scale=st.floats(-20, 20))
def test_deltas_travel_in_16_bits_and_only_for_touched_rows(seed, dim, workers, scale):
    random = np.random.default_rng(seed)
    start = (10**scale * random.normal(size=(12, dim))).astype(np.float32)
    sums, deltas = DeltaSums.zeros(12, dim), [[] for _ in start]
    for _ in range(workers):
        rows = np.flatnonzero(random.random(12) < 0.7)
        touched = random.random(len(rows)) < 0.7
        end = Matrix.of(start[rows] + 10**scale * random.uniform(-1, 1, (len(rows), dim)))
        records = deltas_between(start, rows, end.values, touched.astype(np.float32))
        assert records.nbytes <= touched.sum() * (10 + 2 * dim)
        add_deltas(np.frombuffer(records.tobytes(), records.dtype), sums, dim)
        for row, values in zip(rows[touched], end.values[touched, :dim], strict=True):
            deltas[row].append(values - start[row])
    expected = start + [np.mean(some, axis=0) if some else np.zeros(dim) for some in deltas]
    scale_to_mean(sums)
    apply(sums, Scaling.none(dim), start)
    np.testing.assert_allclose(start, expected, atol=10**scale / 250)


@given(seed=SEEDS, offset=st.floats(5, 50))
def test_rebalancing_restores_the_balance_and_changes_no_score(seed, offset):
    words, contexts = np.random.default_rng(seed).normal(size=(2, 200, DIM)).astype(np.float32)
    words[:, 0] += offset
    scores = words @ contexts.T
    scalings = rebalancing(words.T @ words / 200, contexts.T @ contexts / 200)
    for table, scaling in zip((words, contexts), scalings, strict=True):
        apply(DeltaSums.zeros(200, DIM), scaling, table)
    np.testing.assert_allclose(words @ contexts.T, scores, atol=1e-3)
    shared = scalings[0].direction.values[0, :DIM]
    ratio = np.mean((words @ shared) ** 2) / np.mean((contexts @ shared) ** 2)
    assert ratio == pytest.approx(BALANCE, rel=1e-3)


def test_a_delta_that_is_not_a_number_shows_in_the_norm():
    start, sums = np.zeros((1, 3), np.float32), DeltaSums.zeros(1, 3)
    end = Matrix.of(np.float32([[0, np.nan, 0]])).values
    add_deltas(deltas_between(start, np.array([0]), end, np.float32([1])), sums, 3)
    assert np.isnan(apply(sums, Scaling.none(3), start))


def test_a_rows_curvature_is_the_sum_over_its_words():
    rows = Ragged(np.array([0, 2, 5, 6]), np.int32([0, 3, 1, 3, 3, 2]))
    assert row_curvature(np.float32([1, 10, 0]), rows, 4).tolist() == pytest.approx([1, 10, 0, 21])
