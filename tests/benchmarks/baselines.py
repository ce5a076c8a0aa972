"""The paper's baselines beside gensim's Word2Vec, at 100 dimensions and with two threads.

    baselines.py CORPUS SETS                      speed and quality beside gensim
    baselines.py CORPUS SETS --workers 8 32       quality alone, with many workers

An unseen word has a null vector on both sides.
"""

import argparse
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from measuring import train
from scoring import scores

import sisg_spark

CONF = Path(__file__).parents[2] / "conf"
MODELS = {"sg": ["sg.toml"], "cbow": ["cbow.toml"], "cbow with subwords": ["cbow.toml", "--maxn=6"]}


def peer(corpus, sets, settings):
    """Return gensim's scores, and the seconds of its training loop and of all its work."""
    started = time.perf_counter()
    model = Word2Vec(
        vector_size=100,
        sg=settings["algorithm"] == "skipgram",
        alpha=settings["lr"],
        sample=settings["frequent-threshold"],
        ns_exponent=0.5,
        workers=2,
    )
    model.build_vocab(corpus_file=str(corpus))
    counted = time.perf_counter()
    model.train(corpus_file=str(corpus), total_words=model.corpus_total_words, epochs=5)
    ended, known = time.perf_counter(), model.wv

    def vectors_of(words):
        return [known[word] if word in known else np.zeros(100) for word in words]

    return scores(sets, known.index_to_key, vectors_of), ended - counted, ended - started


def main(corpus, sets, workers, folder):
    for name, (file, *flags) in MODELS.items():
        for count in workers:
            flags_now = ["--config", CONF / file, *flags, "--dim", 100, "--workers", count]
            run, manifest = train(corpus, folder / "model", *flags_now)
            model = sisg_spark.load(folder / "model")
            seconds = sum(r["seconds"] for r in manifest["rounds"])
            print(f"{name}, {count} worker(s): {scores(sets, model.words, model.vectors)}")
            loss = manifest["rounds"][-1]["held_out_loss"]
            print(f"  loss {loss:.3f}; rounds {seconds:.1f} s, all {run.seconds:.1f} s", flush=True)
            if count == 1 and not flags:
                found, loop, whole = peer(corpus, sets, tomllib.loads((CONF / file).read_text()))
                print(
                    f"  gensim: {found}\n  {loop:.1f} s ({loop / seconds:.1f}x), all {whole:.1f} s"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "sets"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[1])
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), folder=Path(temporary))
