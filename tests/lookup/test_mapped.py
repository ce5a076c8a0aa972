import pickle
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

import sisg_spark
from sisg_spark import SisgError
from sisg_spark.lookup import mapped
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.storage.location import Location
from tests.support.commands import sisg


@pytest.fixture
def cache(model_path, other_model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("SISG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


def copies(cache):
    return [path.name[:16] for path in cache.iterdir() if path.is_dir()]


def test_processes_that_start_together_share_one_copy(cache, model_path, model):
    program = (
        "import os, sys, sisg_spark; model = sisg_spark.load(sys.argv[1]);"
        "file = model._vectors.arrays.vectors.base.filename;"
        "print(model.vectors(['celo'])[0, 0], os.stat(file).st_ino)"
    )
    command = [sys.executable, "-c", program, model_path]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    [answer] = {process.communicate()[0] for process in processes}
    assert answer.split()[0] == str(model.vectors(["celo"])[0, 0])
    assert copies(cache) == [model.version]


def test_the_oldest_copy_makes_room_and_goes_on_working(
    cache, model_path, other_model_path, monkeypatch
):
    monkeypatch.setenv("SISG_CACHE_SIZE", "1k")
    first = sisg_spark.load(model_path)
    before = first.nearest("celo")
    second = sisg_spark.load(other_model_path)
    assert copies(cache) == [second.version]
    assert first.nearest("celo") == before


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"")])
def test_a_copy_that_was_cleaned_up_in_part_is_made_again(cache, model_path, damage):
    before = sisg_spark.load(model_path).nearest("celo")
    damage(next(cache.glob("*/subwords.npy")))
    assert sisg_spark.load(model_path).nearest("celo") == before


def test_a_function_carries_little_and_refuses_another_version(
    cache, model, other_model_path, tmp_path
):
    served = SqlFunctions(
        Location.of(shutil.copytree(other_model_path, tmp_path / "model")), model.version
    )
    assert len(pickle.dumps(served.vector)) < 600
    with pytest.raises(SisgError, match="was replaced after it was registered"):
        served.vector(pa.array(["cello"]))


def test_buckets_are_found_without_their_index_too(model, cache, model_path, monkeypatch):
    monkeypatch.setattr(mapped, "_MAX_INDEXED_BUCKETS", 0)
    assert (sisg_spark.load(model_path).vectors(["celo"]) == model.vectors(["celo"])).all()


def test_bad_cache_settings_are_named(cache, model_path, monkeypatch):
    monkeypatch.setenv("SISG_CACHE_SIZE", "plenty")
    with pytest.raises(SisgError, match="SISG_CACHE_SIZE must be a size"):
        sisg_spark.load(model_path)
    monkeypatch.setenv("SISG_CACHE_DIR", str(model_path / "manifest.json" / "cache"))
    with pytest.raises(SisgError, match="Set SISG_CACHE_DIR"):
        sisg_spark.load(model_path)


def test_a_copy_that_a_function_uses_outlives_a_newer_one(cache, generations, monkeypatch):
    first, _ = (sisg_spark.load(path).version for path in generations[:2])
    assert mapped.map_if_cached(first)
    monkeypatch.setenv(
        "SISG_CACHE_SIZE", str(sum(file.stat().st_size for file in cache.glob("*/*")))
    )
    third = sisg_spark.load(generations[2]).version
    assert set(copies(cache)) == {first, third}


def test_look_up_reads_no_training_weights(cache, model_path, model, tmp_path):
    copy = shutil.copytree(model_path, tmp_path / "model")
    file = next(copy.glob("training/*"))
    file.write_bytes(file.read_bytes()[::-1])
    assert sisg_spark.load(copy).words == model.words
    assert "training/part" in sisg("info", copy).err
