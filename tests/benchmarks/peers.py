"""Speed, memory and quality beside fastText and gensim: same corpus, same settings, two threads.

    peers.py CORPUS SETS [--epochs 1] [--dims 100 300] [--gensim]

Only gensim's training loop is timed, whose rate one epoch shows. Our first run starts with no
compiled kernel, as on a new machine.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import fasttext
from measuring import measure, train
from scoring import scores

import sisg_spark

FASTTEXT = """
import sys, fasttext
corpus, dim, epochs, output = sys.argv[1:]
model = fasttext.train_unsupervised(corpus, dim=int(dim), epoch=int(epochs), thread=2, verbose=2)
if output:
    model.save_model(output)
"""
GENSIM = """
import sys, time
from gensim.models import FastText
corpus, dim = sys.argv[1:]
model = FastText(vector_size=int(dim), sg=1, alpha=0.05, sample=1e-4, ns_exponent=0.5, workers=2)
model.build_vocab(corpus_file=corpus)
model.wv.adjust_vectors = lambda: None  # the finishing step is no part of the training loop
started = time.perf_counter()
model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=1)
print("words/sec/thread:", model.corpus_total_words / (time.perf_counter() - started) / 2)
"""


def reported_rate(measured):
    return float(re.findall(r"words/sec/thread: *([\d.]+)", measured.output)[-1])


def kernel_rate(manifest):
    """Tokens a second a thread. Like fastText's figure, it leaves out the words under min-count."""
    rounds = manifest["rounds"]
    return sum(r["tokens"] for r in rounds) / sum(r["train_seconds"] for r in rounds) / 2


def main(corpus, sets, epochs, dims, gensim, folder):
    os.environ["SISG_CACHE_DIR"] = str(folder / "cache")
    for dim in dims:
        saved = folder / "peer.bin" if dim == 100 else ""
        peer = measure(sys.executable, "-c", FASTTEXT, corpus, dim, epochs, saved)
        rates = {"fastText": reported_rate(peer)}
        if gensim:
            rates["gensim"] = reported_rate(measure(sys.executable, "-c", GENSIM, corpus, dim))
        runs = [train(corpus, folder / "model", "--dim", dim, "--epochs", epochs) for _ in range(2)]
        ours = kernel_rate(runs[1][1])
        print(f"{dim} dimensions")
        print(f"  tokens/s/thread: ours {ours:,.0f}, {ours / max(rates.values()):.1f}x of {rates}")
        print(f"  fastText: {peer.seconds:.1f} s, {peer.gigabytes:.2f} GB")
        for name, (run, _) in zip(("first run", "second run"), runs, strict=True):
            ratio = peer.seconds / run.seconds
            print(
                f"  {name}: {run.seconds:.1f} s ({ratio:.1f}x), {run.gigabytes:.2f} GB", flush=True
            )
        if saved:
            model, theirs = sisg_spark.load(folder / "model"), fasttext.load_model(str(saved))
            print("  ours:", scores(sets, model.words, model.vectors))
            print(
                "  fastText:", scores(sets, theirs.words, lambda ws, m=theirs: [m[w] for w in ws])
            )
            del theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "sets"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--dims", type=int, nargs="+", default=[100])
    parser.add_argument("--gensim", action="store_true")
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), folder=Path(temporary))
