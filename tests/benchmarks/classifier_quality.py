"""Precision at 1 and calibration with no flags, beside tuned fastText and TF-IDF with a linear SVM.

    classifier_quality.py LABELLED TASKS [--reviews CSV] [--vectors MODEL] [--only NAME ...]

LABELLED has TREC, SST-2, the 75 languages and cooking; TASKS has Banking77. `--reviews` adds long
documents, with the columns text and label, both as they are and with 30% of the labels redrawn.
`--vectors` trains on 1,000 rows of each set instead, with and without those vectors to start from.
"""

import argparse
import csv
import json
import lzma
import random
import re
import tempfile
from pathlib import Path

import fasttext
import numpy as np
from measuring import BIN, measure, train
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from sisg_spark.evaluation.label_scores import calibration_error

TUNED = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "dim": 32}
TUNED_BY_SET = {"languages": {"epoch": 5, "lr": 0.8, "minn": 2, "maxn": 4, "dim": 32}}
TUNED_BY_SET["cooking"] = {"epoch": 25, "lr": 0.5, "wordNgrams": 2, "dim": 50, "loss": "ova"}


def from_csv(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", newline="") as file:
        return [(" ".join(text.split()), [label]) for text, label in list(csv.reader(file))[1:]]


def sets(options):
    for name in ("trec", "sst2", "languages", "banking77"):
        folder = options.tasks if name == "banking77" else options.labelled
        yield name, *(from_csv(next(folder.glob(f"{name}-{part}.*"))) for part in ("train", "test"))
    lines = (options.labelled / "cooking.txt").read_text().splitlines()
    rows = [(re.sub(r"__label__\S+ ", "", x), re.findall(r"__label__(\S+)", x)) for x in lines]
    yield "cooking", rows[:12_404], rows[-3000:]
    if options.reviews:
        rows, draw = from_csv(options.reviews), random.Random(0)
        draw.shuffle(rows)
        training, test = rows[:-5000], rows[-5000:]
        yield "reviews", training, test
        noisy = [(x, draw.choice(rows)[1] if draw.random() < 0.3 else y) for x, y in training]
        yield "noisy-reviews", noisy, test


def write(path, rows, prepare=str):
    lines = [" ".join([*(f"__label__{x}" for x in labels), prepare(text)]) for text, labels in rows]
    path.write_text("\n".join(lines) + "\n")
    return path


def as_in_the_tutorial(text):
    return re.sub(r"([.!?,'/()])", r" \1 ", text).lower()


def ours(folder, training, test, *flags):
    model = folder / "model"
    measured, manifest = train(write(folder / "train.txt", training), model, "--supervised", *flags)
    test_file = write(folder / "test.txt", test)

    def scores(model):
        done = measure(BIN / "sisg", "evaluate", model, "--labelled", test_file, "--json")
        found = json.loads(re.search(r"^\{.*", done.output, re.M)[0])["labelled"]["test.txt"]
        size = sum(file.stat().st_size for file in model.rglob("*.parquet"))
        figures = 100 * found["precision_at_1"], 100 * found["calibration_error"], size / 1e6
        return "{:.1f} (calibration error {:.1f}, {:.1f} MB)".format(*figures)

    measure(BIN / "sisg", "compress", model, "--output", folder / "small", "--overwrite")
    chosen = {name: manifest["settings"][name] for name in ("lr", "word_ngrams", "maxn")}
    return (
        f"{scores(model)}, compressed {scores(folder / 'small')}, {measured.seconds:.0f} s {chosen}"
    )


def theirs(folder, name, training, test):
    """fastText does not shuffle, and with fewer than ten threads leaves some weights unset."""
    shuffled = random.Random(0).sample(training, len(training))
    file = write(folder / "fasttext.txt", shuffled, as_in_the_tutorial)
    model = fasttext.train_supervised(
        str(file), thread=10, verbose=0, **TUNED_BY_SET.get(name, TUNED)
    )
    labels, probabilities = model.predict([as_in_the_tutorial(text) for text, _ in test])
    pairs = zip(labels, test, strict=True)
    is_right = np.array([found.removeprefix("__label__") in true for [found], (_, true) in pairs])
    error = calibration_error(np.concatenate(probabilities), is_right)
    return f"{100 * is_right.mean():.1f} (calibration error {100 * error:.1f})"


def svm(training, test):
    tfidf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    features = tfidf.fit_transform(text for text, _ in training)
    model = LinearSVC().fit(features, [label for _, [label] in training])
    score = model.score(tfidf.transform(text for text, _ in test), [x for _, [x] in test])
    return f"{100 * score:.1f}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("labelled", type=Path)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--reviews", type=Path)
    parser.add_argument("--vectors")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    for name, training, test in sets(options):
        if options.only and name not in options.only:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if options.vectors:
                few = random.Random(0).sample(training, 1000)
                print(name, "cold", ours(folder, few, test), flush=True)
                warm = ours(folder, few, test, "--warm-start", options.vectors)
                print(name, "warm", warm, flush=True)
                continue
            print(name, "sisg-spark", ours(folder, training, test), flush=True)
            print(name, "fastText", theirs(folder, name, training, test), flush=True)
            if name not in ("cooking", "languages"):
                print(name, "SVM", svm(training, test), flush=True)


if __name__ == "__main__":
    main()
