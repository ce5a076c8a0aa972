"""Tokens that are not words, in corpora where the right neighbours are known.

    ids.py grid FOLDER --kinds ids urls kmers --workers 1 3 8 16 --dims 100 300 --windows 5 10
    ids.py mixed FOLDER WIKI SETS

5,000 tokens fall at random into 100 groups, so their spelling says nothing of their meaning. A line
has 20 tokens, nine in ten of them from one group. The score is the percentage of tokens whose
nearest token is of their own group. `mixed` adds those lines to twice as many words of prose.
The only setting that is not a default is the tokenizer. No JVM is needed, and no time is measured.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from scoring import scores

import sisg_spark

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.executors import Loop

TOKENS, GROUPS, LINES, LINE_TOKENS = 5000, 100, 100_000, 20
# A prefix, the alphabet and the length of what varies, and a suffix.
SPELLINGS = {
    "ids": ("urn:example:inventory:article:no-0000", "0123456789", 6, ""),
    "urls": ("https://www.store.example/products/view/", "abcdefghijklmnop", 8, "/index.html?a=b"),
    "kmers": ("", "ACGT", 8, ""),
    "numbers": ("", "0123456789", 6, ""),
    "hashes": ("", "0123456789abcdef", 32, ""),
    "bits": ("", "01", 16, ""),
}


def tokens_of(kind):
    """A token's group is its position, modulo the number of groups."""
    prefix, alphabet, length, suffix = SPELLINGS[kind]
    letters = np.random.default_rng(0).choice(list(alphabet), (2 * TOKENS, length))
    distinct = dict.fromkeys(prefix + "".join(row) + suffix for row in letters)
    return list(distinct)[:TOKENS]


def lines_of(kind):
    random, shape = np.random.default_rng(1), (LINES, LINE_TOKENS)
    zipf = 1 / np.arange(1, TOKENS // GROUPS + 1)
    ranks = random.choice(len(zipf), shape, p=zipf / zipf.sum())
    is_stray = random.random(shape) < 0.1
    own_groups = random.integers(GROUPS, size=(LINES, 1))
    groups = np.where(is_stray, random.integers(GROUPS, size=shape), own_groups)
    tokens = np.array(tokens_of(kind), object)
    return [" ".join(tokens[line]) + "\n" for line in ranks * GROUPS + groups]


def found(model, kind):
    vectors = model.vectors(tokens_of(kind))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    groups = np.arange(TOKENS) % GROUPS
    return round(100 * float(np.mean(groups[cosines.argmax(axis=1)] == groups)), 1)


def trained(text, folder, threads=1, **changes):
    settings = sisg_spark.Settings(tokenizer="whitespace", threads=threads, **changes)
    manifest = Loop().train(text, Path(folder) / "model", settings)
    return sisg_spark.load(Path(folder) / "model"), manifest.rounds


def grid(options):
    for kind in options.kinds:
        text = options.folder / f"{kind}.txt"
        text.write_text("".join(lines_of(kind)))
        for dim, window, workers in itertools.product(
            options.dims, options.windows, options.workers
        ):
            with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                model, rounds = trained(text, folder, dim=dim, window=window, workers=workers)
                diverged = ", after a round diverged" if rounds[-1]["rate_factor"] < 1 else ""
                score = found(model, kind)
            print(f"{kind} {dim=} {window=} {workers=}: {score}{diverged}", flush=True)


def mixed(options):
    prose, words = [], 0
    with options.wiki.open() as lines:
        while words < 2 * LINES * LINE_TOKENS:
            prose.append(next(lines))
            words += len(prose[-1].split())
    text = options.folder / "mixed.txt"
    for kind in (None, *options.kinds):
        text.write_text("".join(prose + (lines_of(kind) if kind else [])))
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            model, _ = trained(text, folder, dim=100)
            planted = set(tokens_of(kind) if kind else [])
            of_prose = [word for word in model.words if word not in planted]
            result = scores(options.sets, of_prose, model.vectors)
            print(kind or "prose alone", result, found(model, kind) if kind else "", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, paths in ((grid, ["folder"]), (mixed, ["folder", "wiki", "sets"])):
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        command.add_argument("--kinds", nargs="+", choices=SPELLINGS, default=list(SPELLINGS)[:3])
        for name in paths:
            command.add_argument(name, type=Path)
    of_grid = commands.choices["grid"]
    of_grid.add_argument("--workers", type=int, nargs="+", default=[1, 3, 8, 16])
    of_grid.add_argument("--dims", type=int, nargs="+", default=[100, 300])
    of_grid.add_argument("--windows", type=int, nargs="+", default=[5, 10])
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    arguments.action(arguments)
