"""Ten updates of 2% of a corpus against a cold run on all of it, and an update on another subject.

    updates.py CORPUS OTHER SETS FOLDER [--epochs 5] [--half dev|test|all]

It needs no JVM. The two cold models in FOLDER, `first` and `all`, are kept for the next run.
"""

import argparse
import sys
import time
from pathlib import Path

from scoring import HALVES, scores

import sisg_spark

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.executors import Loop


def main(options):
    folder, lines = options.folder, options.corpus.read_bytes().splitlines(keepends=True)
    folder.mkdir(exist_ok=True)

    def train(name, text, **settings):
        (folder / "text").write_bytes(b"".join(text))
        started = time.perf_counter()
        settings = sisg_spark.Settings(threads=1, overwrite=True, **settings)
        Loop().train(folder / "text", folder / name, settings)
        print(f"trained {name} in {time.perf_counter() - started:.0f} s", flush=True)

    def score(name):
        model = sisg_spark.load(folder / name)
        print(
            name, len(model.words), scores(options.sets, model.words, model.vectors, options.half)
        )
        return model

    def part(start, stop):
        return lines[len(lines) * start // 100 : len(lines) * stop // 100]

    for name, share in {"first": 80, "all": 100}.items():
        if not (folder / name).exists():
            train(name, part(0, share), dim=100, epochs=options.epochs)
    first, _ = score("first"), score("all")
    for start in range(80, 100, 2):
        train(
            "updated",
            part(start, start + 2),
            update=folder / ("first" if start == 80 else "updated"),
        )
    old, new = (each.vectors(first.words[:10_000]) for each in (first, score("updated")))
    cosines = (old * new).sum(axis=1) / ((old**2).sum(axis=1) * (new**2).sum(axis=1)) ** 0.5
    print(f"frequent words keep a cosine of {cosines.mean():.3f}")

    train("other", [options.other.read_bytes()], update=folder / "first")
    other = score("other")
    print("among the same words", scores(options.sets, first.words, other.vectors, options.half))
    for word in [word for word in other.words if word not in first][:12]:
        print(f"  {word}:", *(neighbour for neighbour, _ in other.nearest(word, 6)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "other", "sets", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--half", choices=HALVES, default="all")
    main(parser.parse_args())
