"""What look-up takes on the worst batches: texts of junk, and one row with a very large k.

    limits.py MODEL [--megabytes 18 180] [--rows 1000 10000]

Each batch of junk runs in a process of its own, on one core and without Spark. Its memory is what
the call adds to that process's peak, with the text already in memory. It needs Linux.
"""

import argparse
import multiprocessing
import re
import string
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Ragged, steps
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import from_bytes

JUNK = {  # the characters, and the bytes in a row
    "made-up words, in rows of 2 kB": (string.ascii_lowercase + "    ", 2000),
    "any ASCII, in rows of 9 MB": (string.printable[:94] + " " * 10, 9_000_000),
}


def functions_of(model):
    return SqlFunctions.of(StoredModel.served(Location.of(model), None))


def junk(characters, row_bytes, megabytes):
    """Fill the column in place, since memory that was freed would hide what the call takes."""
    codes = np.frombuffer(characters.encode(), np.uint8)
    random = np.random.default_rng(0)
    rows = megabytes * 10**6 // row_bytes
    text = np.empty(rows * row_bytes, np.uint8)
    for span in steps(range(len(text)), 10_000):
        text[span.start : span.stop] = random.choice(codes, len(span))
    return from_bytes(Ragged(np.arange(rows + 1) * row_bytes, text))


def megabytes_of(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def on_junk(model, name, kind, megabytes):
    function = getattr(functions_of(model), name)
    function(junk(string.ascii_lowercase + "    ", 2000, megabytes=1)[:50])
    texts = junk(*JUNK[kind], megabytes)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before, started = megabytes_of("VmRSS"), time.process_time()
    function(texts)
    seconds = time.process_time() - started
    added = megabytes_of("VmHWM") - before
    print(f"{name}, {megabytes} MB of {kind}: {added:,.0f} MB, {seconds:.1f} s", flush=True)


def with_one_large_k(model, rows):
    functions = functions_of(model)
    words = functions.vectors.lexicon.words[1000 : 1000 + rows]
    functions.nearest(words[:10])
    seconds = []
    for first_k in (10, 10_000):
        started = time.process_time()
        functions.nearest(words, pa.array([first_k] + [10] * (rows - 1)))
        seconds.append(time.process_time() - started)
    print(
        f"nearest, {rows:,} rows: {seconds[0]:.2f} s, and with one k of 10,000 {seconds[1]:.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--function", choices=("text_vector", "correct"), default="text_vector")
    parser.add_argument("--megabytes", type=int, nargs="*", default=[18, 180])
    parser.add_argument("--rows", type=int, nargs="*", default=[1000, 10_000])
    options = parser.parse_args()
    for size in options.megabytes:
        for junk_kind in JUNK:
            arguments = (options.model, options.function, junk_kind, size)
            process = multiprocessing.get_context("spawn").Process(target=on_junk, args=arguments)
            process.start()
            process.join()
    for row_count in options.rows:
        with_one_large_k(options.model, row_count)
