"""The two tasks of a merge: first by shards of words, and then by blocks of columns."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sisg_spark.embeddings import deltas_file
from sisg_spark.embeddings.deltas_file import Deltas, Residuals
from sisg_spark.embeddings.held_out import held_out_words
from sisg_spark.embeddings.index_file import read_index
from sisg_spark.embeddings.kernels.merge import CURVATURE, WORKERS, Spectrum, project, scale, weigh
from sisg_spark.embeddings.kernels.rows import spread
from sisg_spark.embeddings.ngram_rates import ngram_rates
from sisg_spark.embeddings.run import EmbeddingRun, Snapshot
from sisg_spark.embeddings.weight_files import WeightReader, WeightWriter
from sisg_spark.ragged import Array, Ragged
from sisg_spark.simd.rows import Matrix
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.segments import Folder, SegmentFile


class Merge(NamedTuple):
    """One attempt at merging a round."""

    folder: str
    workers: int  # more than the plan has, if some took over from a slow one
    spectra: SegmentFile | None  # None for a plain mean
    residuals: list[SegmentFile]
    damping: float
    is_last: bool


class MergedPart(NamedTuple):
    files: list[SegmentFile]
    totals: list[SegmentFile]
    residuals: list[SegmentFile]  # one file for all the workers', if they have any
    squared_length: float  # summed over the rows
    metrics: Metrics


class _Sums(NamedTuple):
    """The deltas of some rows, summed over the workers, and a summary of each row."""

    deltas: Matrix
    summaries: Matrix

    @staticmethod
    def zeros(rows: int, dim: int) -> "_Sums":
        return _Sums(Matrix.zeros(rows, dim), Matrix.zeros(rows, WORKERS + 1))

    def add(self, deltas: Deltas) -> None:
        deltas.values.add_to(self.deltas.values, deltas.rows)
        self.summaries.values[deltas.rows, CURVATURE] += deltas.curvature
        self.summaries.values[deltas.rows, WORKERS] += 1


def merge_contexts(
    snapshot: Snapshot, merge: Merge, deltas: list[SegmentFile], shards: range
) -> MergedPart:
    """Merge some shards of the contexts, and sum the deltas of their words for `merge_inputs`."""
    run, dim = snapshot.run, snapshot.run.size.dim
    files, totals, residuals = [], [], []
    squared_length = 0.0
    with Metrics().timing("seconds") as metrics:
        reader = WeightReader(snapshot, metrics)
        writer = _writer(snapshot, merge, metrics)
        folder = writer.folder
        word_spectrum, context_spectrum = deltas_file.read_spectra(folder, merge.spectra, dim)
        if merge.residuals and 0 in shards:
            summed_residuals = deltas_file.read_residuals(folder, dim, merge.residuals)
            residuals.append(deltas_file.write_residuals(folder, summed_residuals))

        for shard in shards:
            span = run.word_shards[shard]
            words, contexts = _Sums.zeros(len(span), dim), _Sums.zeros(len(span), dim)
            read = partial(deltas_file.read_deltas, folder, shard, dim)
            # The workers' files come in order, so that the sums repeat exactly.
            for word_deltas, context_deltas in folder.fetch(read, deltas):
                words.add(word_deltas)
                contexts.add(context_deltas)

            project(words.deltas, Matrix.of(word_spectrum.directions), words.summaries)
            totals.append(
                deltas_file.write_totals(
                    folder, words.deltas.values, words.summaries.values, run.size.blocks
                )
            )

            directions = Matrix.of(context_spectrum.directions)
            project(contexts.deltas, directions, contexts.summaries)
            weigh(contexts.summaries, context_spectrum.moments, merge.damping, merge.workers)
            scale(contexts.deltas, directions, contexts.summaries)
            with metrics.transferring():
                old = reader.contexts(shard)
            new = old + contexts.deltas.values[:, :dim]
            squared_length += _squared(new)
            files.append(writer.contexts(span, new))
    return MergedPart(files, totals, residuals, squared_length, metrics)


def merge_inputs(
    snapshot: Snapshot, merge: Merge, totals: list[SegmentFile], blocks: range
) -> MergedPart:
    """Pass the words' deltas on to their n-grams, and merge some columns of all those rows."""
    run, size = snapshot.run, snapshot.run.size
    files = []
    squared_length = 0.0
    with Metrics().timing("seconds") as metrics:
        reader = WeightReader(snapshot, metrics)
        writer = _writer(snapshot, merge, metrics)
        folder = writer.folder
        spectrum, _ = deltas_file.read_spectra(folder, merge.spectra, size.dim)
        peer_groups = run.rules.peers(run)
        index = list(read_index(Folder(run.corpus, metrics), snapshot.derived.index))
        residuals = deltas_file.read_residuals(folder, size.dim, merge.residuals)
        summaries, touched = _input_summaries(run, folder, totals, index, residuals, spectrum)
        rates = ngram_rates(snapshot, metrics)
        summaries.values[size.words :, CURVATURE] *= rates
        weigh(summaries, spectrum.moments, merge.damping, merge.workers)
        steps = _row_steps(rates, index)
        uneven = np.flatnonzero(steps != 1)

        for block in blocks:
            columns = size.blocks[block]
            width = len(columns)
            table = Matrix.zeros(size.input_rows, width)
            sums = folder.fetch(partial(deltas_file.read_totals, folder, block, width), totals)
            for shard, summed in enumerate(sums):
                first = run.word_shards[shard].start
                summed.add_to(table.values, first + touched[shard])
                spread(table, first, touched[shard], index[shard], table.part(size.words))
            table.values[size.words + residuals.ngrams, :width] += residuals.values[:, columns]

            directions = Matrix.of(spectrum.directions[:, columns.start : columns.stop])
            scale(table, directions, summaries)
            for peers in peer_groups:
                peers.remove_shift(table.values)
            table.values[uneven] *= steps[uneven, None]

            olds = folder.fetch(partial(reader.inputs, block=block), range(len(run.input_shards)))
            for span, old in zip(run.input_shards, olds, strict=True):
                table.values[span.start : span.stop, :width] += old
            squared_length += _squared(table.values)
            files.append(writer.inputs(columns, table, index))
    return MergedPart(files, [], [], squared_length, metrics)


def _input_summaries(
    run: EmbeddingRun,
    folder: Folder,
    totals: list[SegmentFile],
    index: list[Ragged],
    residuals: Residuals,
    spectrum: Spectrum,
) -> tuple[Matrix, list[Array]]:
    """Return a summary of every input row, and the words of each shard that have a delta."""
    size = run.size
    summaries = Matrix.zeros(size.input_rows, WORKERS + 1)
    touched = []
    of_shards = folder.fetch(partial(deltas_file.read_summaries, folder), totals)
    for words, ngrams, (rows, values) in zip(run.word_shards, index, of_shards, strict=True):
        summaries.values[words.start + rows, : WORKERS + 1] = values
        spread(summaries, words.start, rows, ngrams, summaries.part(size.words))
        touched.append(rows)
    leading = np.einsum("ij,kj->ik", residuals.values, spectrum.directions)
    summaries.values[size.words + residuals.ngrams, : leading.shape[1]] += leading
    return summaries, touched


def _row_steps(ngram_rates: Array, index: list[Ragged]) -> Array:
    """Return how many times each input row takes its delta. A word's own row takes what is left.

    This is the rule of the workers' `row_steps`, for the whole table and from only its slow rows.
    """
    of_words = []
    for ngrams in index:
        slow = ngrams.filter(ngram_rates[ngrams.values] < 1)
        words = np.repeat(np.arange(len(slow.lengths)), slow.lengths)
        of_words.append(1 + np.bincount(words, 1 - ngram_rates[slow.values], len(slow.lengths)))
    return np.concatenate([*of_words, ngram_rates]).astype(np.float32)


def _writer(snapshot: Snapshot, merge: Merge, metrics: Metrics) -> WeightWriter:
    run = snapshot.run
    folder = Folder(run.work_folder / merge.folder, metrics)
    return WeightWriter(folder, run, held_out_words(run, snapshot.derived), merge.is_last)


def _squared(values: Array) -> float:
    return float(np.einsum("ij,ij->i", values, values).sum(dtype=np.float64))
