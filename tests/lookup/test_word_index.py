import numpy as np
import pyarrow as pa
import pytest

import sisg_spark
from sisg_spark.lookup import sql_functions
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location
from tests.support.commands import sisg


@pytest.mark.parametrize(
    ("noise", "least"), [(0.5, 0.93), (100, 1)], ids=["topics", "no structure"]
)
def test_the_index_finds_nearly_all_or_stands_aside(tmp_path, monkeypatch, noise, least):
    monkeypatch.setattr(sql_functions, "_INDEXED_WORDS", 1000)
    random = np.random.default_rng(0)
    vectors = random.normal(size=(50, 64))[np.arange(4000) % 50] + noise * random.normal(
        size=(4000, 64)
    )
    vectors[7] = 0
    rows = (b"w%d %s" % (n, row.astype("<f4").tobytes()) for n, row in enumerate(vectors))
    (tmp_path / "a.w2v").write_bytes(b"4000 64\n" + b"".join(rows))
    sisg("import", tmp_path / "a.w2v", "--output", tmp_path / "model")
    model = sisg_spark.load(tmp_path / "model")
    served = SqlFunctions.of(StoredModel.at(Location.of(tmp_path / "model")))

    null, unseen, zero, *found = served.nearest(
        pa.array([None, "?", "w7", *model.words[10:210]])
    ).to_pylist()
    assert (null, unseen, zero) == (None, [], [])
    hits = 0
    for word, pairs in zip(model.words[10:210], found, strict=True):
        cosines = [pair["similarity"] for pair in pairs]
        assert cosines == sorted(cosines, reverse=True)
        assert cosines[0] == pytest.approx(model.similarity(word, pairs[0]["word"]), abs=1e-5)
        hits += len({pair["word"] for pair in pairs} & dict(model.nearest(word)).keys())
    assert hits >= least * 2000
