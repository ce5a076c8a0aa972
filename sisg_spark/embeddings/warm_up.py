"""Compiling the training kernel into this machine's cache, in a process beside Spark's start."""

import atexit
import contextlib
import subprocess
import sys
from pathlib import Path

import numpy as np

from sisg_spark.embeddings.kernels import hogwild
from sisg_spark.embeddings.kernels.sampling import Distribution, Sampler, SamplingOptions
from sisg_spark.embeddings.kernels.summed import Summed
from sisg_spark.embeddings.kernels.weights import Weights
from sisg_spark.errors import UsageError
from sisg_spark.ragged import Ragged
from sisg_spark.settings import Settings
from sisg_spark.simd.jit import code_folder
from sisg_spark.simd.rows import Matrix, padded


def start_compiling(settings: Settings) -> None:
    """Whatever is not ready in time, or fails, is compiled by the task that needs it."""
    # With the first three, the dimension is not known yet.
    if settings.update or settings.warm_start or settings.finish_interrupted or settings.dry_run:
        return
    if settings.is_classifier:
        return
    with contextlib.suppress(UsageError, OSError):
        if not _done(settings.dim).exists():
            # Not a thread: it would hold the GIL, and LLVM cannot be stopped when Python exits.
            command = [sys.executable, "-P", "-m", __name__, str(settings.dim)]
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            atexit.register(process.wait)
            atexit.register(process.kill)  # the last is called first


def _done(dim: int) -> Path:
    return code_folder() / f"warm-{padded(dim)}"


def _train_on_one_word(dim: int) -> None:
    one = np.ones(1, np.int32)
    rows = Ragged.from_lengths(one, one - 1)
    weights = Weights.at_one_rate(Matrix.zeros(1, dim), Matrix.zeros(1, dim), rows, one)
    sampler = Sampler.start(SamplingOptions(False, 1, 1), Distribution.of(one, 0), [0])
    summed = Summed.of(rows, weights.steps, one, one, 1, 0)
    hogwild.train(weights, summed, [hogwild.Block(one - 1, (0.0, 0.0))], [sampler])


if __name__ == "__main__":
    _train_on_one_word(int(sys.argv[1]))
    _done(int(sys.argv[1])).touch()
