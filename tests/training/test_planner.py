import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark import Settings, SisgError
from sisg_spark.executors import Resources
from sisg_spark.rounds.plan import ModelSize
from sisg_spark.training.planner import check_memory, make_plan, threads_for

SMALL = ModelSize(words=81_000, buckets=320_000, ngram_uses=1_600_000, dim=100)
HUGE = ModelSize(words=5_000_000, buckets=2_000_000, ngram_uses=120_000_000, dim=300)


def cluster(executors, cores, memory=64 * 10**9):
    return Resources(executors, cores, cores, memory, "buy memory")


def test_one_machine_gets_one_worker_with_all_its_cores():
    assert make_plan(Settings(), HUGE, 10**11, cluster(1, 32)).workers == 1
    assert threads_for(1, Settings(), cluster(1, 32)) == 32


def test_auto_takes_only_the_workers_that_the_corpus_pays_for():
    def workers(size, tokens):
        return make_plan(Settings(dim=size.dim), size, tokens, cluster(64, 16)).workers

    assert workers(SMALL, 9_000_000) == 1
    assert 1 < workers(SMALL, 1_000_000_000) < 64
    assert workers(HUGE, 10**11) > 48


def test_workers_on_one_executor_share_its_cores():
    assert [threads_for(workers, Settings(), cluster(2, 8)) for workers in (2, 4, 99)] == [8, 4, 1]


@given(epochs=st.integers(1, 4), per_epoch=st.integers(1, 20), workers=st.integers(1, 70))
def test_rounds_cover_every_epoch_once(epochs, per_epoch, workers):
    settings = Settings(epochs=epochs, rounds_per_epoch=per_epoch, workers=workers)
    rounds = make_plan(settings, SMALL, 10**7, cluster(1, 2)).rounds
    spans = [(r.epoch + r.start, r.epoch + r.stop) for r in rounds]
    assert (spans[0][0], spans[-1][1]) == (0, epochs)
    assert all(start < stop == after for (start, stop), (after, _) in pairwise(spans))


@pytest.mark.parametrize("size", [SMALL, HUGE, ModelSize(1, 0, 0, 1)])
def test_shards_cover_both_tables(size):
    for table, rows in size.rows.items():
        edges = [(shard.start, shard.stop) for shard in size.shards if shard.table == table]
        assert [start for start, _ in edges] + [rows] == [0] + [stop for _, stop in edges]


def test_a_model_that_does_not_fit_is_refused_with_what_would():
    tight = cluster(4, 8, memory=8 * 10**9)
    with pytest.raises(SisgError, match=r"need 17\.\d GB .* has 8\.0 GB.*buy memory") as refusal:
        check_memory(HUGE, 4, 8, tight)
    fitting = int(re.search(r"--max-vocab (\d+)", str(refusal.value))[1])
    check_memory(HUGE.with_words(fitting), 4, 8, tight)
    assert HUGE.with_words(fitting + 1).worker_bytes(8) > tight.memory
