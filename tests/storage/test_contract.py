"""What storage/store.py promises, on every store."""

import contextlib
import itertools
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sisg_spark.errors import DamagedFileError
from sisg_spark.storage.clouds.objects import PART_BYTES


def put(place, *names):
    for name in names:
        (place / name).parent.make_folder()
        (place / name).write(name.encode())


def files(place):
    return [entry.name for entry in place.entries(recursive=True) if entry.size is not None]


def test_what_is_missing_says_so(place):
    missing = place / "missing"
    assert (missing.stat(), missing.entries(), missing.entries(recursive=True)) == (None, [], [])
    for action in (missing.read, missing.open, lambda: missing.read(0, 1)):
        with pytest.raises(FileNotFoundError):
            action()
    missing.delete()


def test_listings_show_folders_that_only_their_files_imply(place):
    put(place, "a/b/c", "a/d", "ab", "e")
    assert [entry[:2] for entry in place.entries()] == [("a", None), ("ab", 2), ("e", 1)]
    inner = [entry[:2] for entry in (place / "a").entries(recursive=True)]
    assert inner == [("b", None), ("b/c", 5), ("d", 3)]
    assert (place / "a").stat()[:2] == ("a", None)
    assert (place / "ab").stat()[:2] == ("ab", 2)
    assert (place / "a/b/c").stat().modified_ns > 10**18


@pytest.mark.parametrize("name", ["a b", "day=1%2F2", "мир 갤", "a+b&c", "#1?", "[x]*", "_a", ".b"])
def test_a_name_stays_as_it_is(place, name):
    put(place, f"{name}/{name}")
    (place / name / name).move(place / name / f"{name}2")
    assert files(place) == [f"{name}/{name}2"]
    assert files(place / name) == [f"{name}2"]
    assert (place / name / f"{name}2").read() == f"{name}/{name}".encode()


@pytest.mark.parametrize("size", [0, 1, 2 * PART_BYTES + 3])
def test_any_range_of_what_was_written_reads_back(place, size):
    content = random.Random(size).randbytes(size)
    file = place / "file"
    with file.create(durable=True) as stream:
        stream.write(content[:100])
        stream.write(memoryview(content)[100:])
    assert (file.stat().size, file.read()) == (size, content)
    for start, stop in [(0, size), (size // 3, size // 2), (size // 9, size)]:
        assert file.read(start, stop - start) == content[start:stop]
    for start in (size // 2, size, size + 5):
        with pytest.raises(DamagedFileError):
            file.read(start, size + 1)
    file.copy(place / "copy")
    assert (place / "copy").read() == content


def test_parquet_can_be_written_and_read_in_place(place):
    table = pa.table({"number": range(50_000)})
    with (place / "table").create() as file:
        pq.write_table(table, file, row_group_size=10_000)
    with (place / "table").open() as file:
        assert pq.ParquetFile(file).read_row_group(3) == table[30_000:40_000]


def test_a_move_replaces_its_target(place):
    put(place, "new", "old")
    (place / "new").move(place / "old")
    assert (files(place), (place / "old").read()) == (["old"], b"new")


def test_a_failed_write_leaves_the_old_file_and_no_draft(place):
    def fail_halfway():
        with (place / "file").replacing() as stream:
            stream.write(bytes(PART_BYTES + 1))
            raise OSError("full")

    put(place, "file")
    with pytest.raises(OSError, match="full"):
        fail_halfway()
    assert (files(place), (place / "file").read()) == (["file"], b"file")


def test_no_reader_sees_half_a_file(place):
    file = place / "file"
    done = threading.Event()
    contents = [bytes([number]) * (300_000 + number) for number in range(12)]
    with file.replacing() as stream:
        stream.write(bytes(PART_BYTES + 1))
        assert not file.exists()
    file.write(contents[0])

    def read():
        seen = [file.read()]
        while not done.is_set():
            seen.append(file.read())
        return seen

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            for content in contents:
                file.write(content)
        finally:
            done.set()
    assert set(reader.result()) <= set(contents)


def test_deleting_takes_nothing_that_was_not_named(place):
    theirs = ["ours-1/notes", "ours-2x", "theirs/deep/ours-3"]
    put(place, *theirs, "ours-1/part", "ours-4/part", "ours-5", "ours-6")
    for folder in (place, place / "theirs", place / "theirs/deep", place / "ours-5"):
        folder.delete_if_empty()
    assert len(files(place)) == 7
    place.delete_matching(re.compile(r"ours-\d(/part)?"), keep={"ours-6"})
    assert files(place) == sorted([*theirs, "ours-6"])
    assert not (place / "ours-4").exists()


def test_of_many_that_add_one_name_one_succeeds(place):
    def adds(content):
        try:
            (place / "file").add(content)
        except FileExistsError:
            return False
        return True

    assert place.can_add()
    contents = [b"a", b"b", b"c", b"d"]
    with ThreadPoolExecutor(4) as pool:
        [winner] = itertools.compress(contents, pool.map(adds, contents))
    assert (files(place), (place / "file").read()) == (["file"], winner)


def test_a_file_outlives_being_moved_or_copied_onto_itself(place):
    put(place, "file")
    (place / "file").copy(place / "file")
    with contextlib.suppress(FileExistsError):  # as HDFS answers
        (place / "file").move(place / "file")
    assert (place / "file").read() == b"file"


@pytest.mark.parametrize("new_size", [5, 100])
def test_an_open_file_is_never_mixed_with_the_one_that_replaces_it(place, new_size):
    file = place.make_folder() / "file"
    file.write(b"a" * 100)
    with file.open() as source:
        source.read(10)
        file.write(b"b" * new_size)
        try:
            rest = source.read(90)
        except OSError:
            return
    assert rest == b"a" * 90
