import pandas as pd

from sisg_spark.corpus import shuffling
from sisg_spark.spark import corpus
from tests.support import texts


def test_one_task_and_sql_prepare_the_very_same_corpus(train, large_corpus, tmp_path, monkeypatch):
    lines = large_corpus.read_text().splitlines()
    repeated = lines[:3000] * 3 + ["the cello"] * 20_000
    text = texts.write(tmp_path / "text", [*lines, *repeated, "rare1 rare2", "rare3 piano"])
    monkeypatch.setattr(shuffling, "_PART_TOKENS", 100_000)
    settings = {"epochs": 1, "seed": 2**62 + 5, "dim": 4}
    by_task = train(text, tmp_path / "task", **settings)
    monkeypatch.setattr(corpus, "ONE_TASK_TOKENS", 0)
    by_sql = train(text, tmp_path / "sql", **settings)
    assert (by_sql.version, by_sql.corpus) == (by_task.version, by_task.corpus)

    held_out = pd.read_parquet(tmp_path / "sql" / "held_out")
    assert held_out.equals(pd.read_parquet(tmp_path / "task" / "held_out"))
    assert {" ".join(tokens) for tokens in held_out["tokens"]} < {*lines}
    assert held_out["tokens"].map(len).sum() == by_sql.corpus["held_out_tokens"]
    assert 0 < held_out["lot"].max() < by_sql.corpus["held_out_share"]
