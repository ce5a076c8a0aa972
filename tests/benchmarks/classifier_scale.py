"""A million labelled rows: the whole job beside fastText, and many workers beside one.

    classifier_scale.py WIKI MODEL FOLDER [--speed] [--workers 1 8 32]

The rows are WIKI's lines of 30 words or more, cut to pieces. They are model-labelled: a piece's
label is the nearest of 15 centres to its line's vector under MODEL. Training sees the rows sorted
by label, except in the comparison of speed, since fastText does not shuffle.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import fasttext
import numpy as np
from measuring import BIN, measure, train
from scipy.cluster.vq import kmeans2

import sisg_spark

PIECE_WORDS, TEST_ROWS = 40, 20_000
FASTTEXT = """
import sys, fasttext
model = fasttext.train_supervised(sys.argv[1], wordNgrams=2, lr=0.5, thread=2)
model.save_model(sys.argv[2])
"""
EQUAL = "--dim 100 --epochs 5 --word-ngrams 2 --lr 0.5 --min-count 1"


def write_rows(wiki, model, folder):
    lines = [line for line in wiki.read_text().splitlines() if line.count(" ") >= 29]
    vectors = np.concatenate(
        [
            model.text_vectors(lines[at : at + 20_000], "weighted")
            for at in range(0, len(lines), 20_000)
        ]
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    centres, _ = kmeans2(vectors[:50_000], 15, seed=0)
    rows = []
    for line, label in zip(lines, (vectors @ centres.T).argmax(axis=1), strict=True):
        words = line.split()
        for at in range(0, len(words) - PIECE_WORDS // 2, PIECE_WORDS):
            rows.append(f"__label__{label} {' '.join(words[at : at + PIECE_WORDS])}\n")
    training, test = rows[:-TEST_ROWS], rows[-TEST_ROWS:]
    (folder / "shuffled.txt").write_text("".join(training))
    (folder / "sorted.txt").write_text(
        "".join(sorted(training, key=lambda row: row.split(" ", 1)[0]))
    )
    (folder / "test.txt").write_text("".join(test))
    print(f"{len(training):,} rows", flush=True)


def ours(folder, file, *flags):
    measured, manifest = train(folder / file, folder / "model", "--supervised", *flags)
    test = "--labelled", folder / "test.txt", "--json"
    output = measure(BIN / "sisg", "evaluate", folder / "model", *test).output
    found = json.loads(re.search(r"^\{.*", output, re.M)[0])["labelled"]["test.txt"]
    print(
        f"{file} {' '.join(flags)}: {100 * found['precision_at_1']:.1f}, calibration error "
        f"{100 * found['calibration_error']:.1f}, {measured.seconds:.0f} s, "
        f"{measured.gigabytes:.1f} GB, {len(manifest['rounds'])} rounds",
        flush=True,
    )
    return measured


def main():
    parser = argparse.ArgumentParser()
    for name in ("wiki", "model", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--workers", nargs="+", default=[])
    options = parser.parse_args()
    folder = options.folder
    if not (folder / "test.txt").exists():
        folder.mkdir(exist_ok=True)
        write_rows(options.wiki, sisg_spark.load(options.model), folder)

    for workers in options.workers:
        ours(folder, "sorted.txt", "--word-ngrams", "2", "--workers", workers)
    if options.speed:
        os.environ["SISG_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)  # so that the first compiles
        first, own = (ours(folder, "shuffled.txt", *EQUAL.split()) for _ in range(2))
        peer = measure(sys.executable, "-c", FASTTEXT, folder / "shuffled.txt", folder / "peer.bin")
        _, precision, _ = fasttext.load_model(str(folder / "peer.bin")).test(
            str(folder / "test.txt")
        )
        ratios = (
            f"{peer.seconds / own.seconds:.1f}x, or {peer.seconds / first.seconds:.1f}x at first"
        )
        print(f"fastText: {100 * precision:.1f}, {peer.seconds:.0f} s; we are {ratios}")


if __name__ == "__main__":
    main()
