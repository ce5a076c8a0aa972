"""A worker's task in one round: read the weights, train on its slice, and write what changed."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.learning.replica import Replica, all_examples
from sisg_spark.classifiers.learning.run import ClassifierRun, Snapshot
from sisg_spark.classifiers.learning.weight_files import Rows, WeightFiles, output_rows
from sisg_spark.ragged import Array, divide
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.plan import Slice
from sisg_spark.training.progress import REPORT_SECONDS, Progress, Reporter
from sisg_spark.training.segments import Folder, SegmentFile
from sisg_spark.training.trainer import Attempt, Trained

BUFFER_IDS = 1 << 23  # This many are read and shuffled at a time.


class WorkerFiles(NamedTuple):
    """A worker that is alone in its round writes all the rows, and those are the next weights."""

    inputs: SegmentFile  # the rows that it changed, as they are now
    outputs: SegmentFile
    squared_length: float  # of those rows


def train_slice(snapshot: Snapshot, attempt: Attempt, piece: Slice) -> Trained:
    run = snapshot.run
    with Metrics().timing("seconds") as metrics:
        folder = Folder(run.work_folder / attempt.folder, metrics)
        replica, is_stored = WeightFiles(snapshot, metrics).replica()
        squares_before = np.zeros(len(is_stored), np.float32)
        squares_before[is_stored] = replica.inputs[is_stored, -1]

        reporter = Reporter(folder.location, piece.worker)
        with metrics.training():
            progress = _train(run, attempt, piece, replica, reporter, metrics)
        reporter.finished(progress)

        is_written = replica.inputs[:, -1] != squares_before
        is_alone = run.plan.workers_in(piece.part) == 1
        if is_alone:
            is_written |= is_stored
        files = _write(folder, run, replica, is_written, durable=is_alone)
    return Trained(files, progress, metrics)


def _train(
    run: ClassifierRun,
    attempt: Attempt,
    piece: Slice,
    replica: Replica,
    reporter: Reporter,
    metrics: Metrics,
) -> Progress:
    """A worker that is asked to stop first finishes its buffer, since that is shuffled."""
    progress = Progress()
    may_go_on = True
    reported = time.monotonic()
    with ThreadPoolExecutor(attempt.threads) as pool:
        for span in _buffers(piece.span, run.data.training.size):
            with metrics.transferring():
                ids = run.data.training.read_sentences(run.data.folder, span)
            metrics.count(read=ids.nbytes)
            done = progress.tokens
            first, last = piece.run_left(done), piece.run_left(done + len(span))
            decay = attempt.rate_factor * first, attempt.rate_factor * last
            seed = [run.recipe.seed, attempt.number, piece.worker, done]
            for block in replica.train(all_examples(ids), decay, seed, pool.map):
                tokens = done + int(block.share * len(span))
                progress = Progress(
                    tokens, progress.loss + block.loss, progress.pairs + block.examples
                )
                if time.monotonic() - reported > REPORT_SECONDS:
                    may_go_on &= reporter.may_go_on(progress)
                    reported = time.monotonic()
            progress = progress._replace(tokens=done + len(span))
            if not may_go_on:
                break
    return progress


def _buffers(span: range, corpus_size: int) -> Iterator[range]:
    """Cut a slice, which may go through the corpus several times, into ranges of the corpus."""
    for offset in range(span.start - span.start % corpus_size, span.stop, corpus_size):
        part = range(max(span.start - offset, 0), min(span.stop - offset, corpus_size))
        if part:
            yield from divide(part, math.ceil(len(part) / BUFFER_IDS))


def _write(
    folder: Folder, run: ClassifierRun, replica: Replica, is_written: Array, *, durable: bool
) -> WorkerFiles:
    outputs = output_rows(replica.outputs, replica.weights.output_squares)
    lengths = [outputs.squared_length]

    def shards() -> Iterator[Rows]:
        for shard in run.shards:
            numbers = shard.start + np.flatnonzero(is_written[shard.start : shard.stop])
            rows = Rows(numbers, replica.inputs[numbers])
            lengths.append(rows.squared_length)
            yield rows

    inputs = folder.write("inputs", shards(), durable=durable)
    return WorkerFiles(inputs, folder.write("outputs", [outputs], durable=durable), sum(lengths))
