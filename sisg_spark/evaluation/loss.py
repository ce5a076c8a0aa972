"""The loss on text that training never saw. Models are compared on the same pairs and negatives.

A model keeps the sentences that it held out, each with its lot. Every run holds out the sentences
whose lot is below its share, so those below the least share are new to all the models compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.model.stored import Stored
from sisg_spark.model.vectors import Vectors, row_means
from sisg_spark.ragged import Array, Ragged, runs, steps
from sisg_spark.text.frequency import keep_probability, negative_weights
from sisg_spark.text.lexicon import UNKNOWN, Lexicon
from sisg_spark.text.tokenizers import Tokens, intern

_MOST_TARGETS = 2_000_000
_DISTINCT_NEGATIVES = 16_384  # draws that all pairs share, so that few rows are needed
_BATCH_FLOATS = 1 << 22
_OBJECTIVE = ("algorithm", "window", "negatives", "frequent_threshold")


class NoLossError(UsageError):
    """These models have no loss that could be compared."""


@dataclass(frozen=True)
class Losses:
    losses: list[float]  # of each model: the mean for a pair with its negatives
    pairs: int
    tokens: int
    left_out: int  # tokens that some model does not know


class _Examples(NamedTuple):
    """Words are positions in the first model's vocabulary."""

    sources: Ragged  # the words whose rows make each pair's vector
    targets: Array  # (pairs, 1 + negatives): the true word, then its negatives


def held_out_losses(models: Sequence[Stored], text: list[str] | None = None) -> Losses:
    """Measure on `text`, or else on the held-out sentences of the first model that has some."""
    _check_comparable(models)
    first, *others = vectors = [model.vectors() for model in models]
    words = first.lexicon.words
    is_shared = np.ones(len(words), np.bool_)
    for other in others:
        is_shared &= other.lexicon.find(words) != UNKNOWN

    tokens = _held_out(models) if text is None else first.tokenizer.split_all(pa.array(text))
    ids = first.lexicon.find(tokens.words)[tokens.ids.values]
    sentences = Ragged(tokens.ids.starts, ids).filter((ids != UNKNOWN) & is_shared[ids])
    examples = _draw(sentences, first.arrays.counts * is_shared, models[0])
    losses = [_loss(*each, words, examples) for each in zip(models, vectors, strict=True)]
    return Losses(losses, len(examples.targets), len(ids), len(ids) - len(sentences.values))


def _check_comparable(models: Sequence[Stored]) -> None:
    for model in models:
        if not model.has("training"):
            raise NoLossError(f"{model.location} has no training/ table, which the loss needs.")
    for name in _OBJECTIVE:
        if len({model.manifest.settings[name] for model in models}) > 1:
            raise NoLossError(f"The models differ in {name}, so their losses are not comparable.")


def _held_out(models: Sequence[Stored]) -> Tokens:
    share = min(model.manifest.corpus.get("held_out_share", 1.0) for model in models)
    for model in models:
        if share and model.has("held_out"):
            lists = [rows["tokens"].filter(rows["lot"] < share) for rows in model.read("held_out")]
            return intern(pa.concat_arrays(lists))
    raise NoLossError(
        "No sentences were held out: a corpus under 200,000 tokens, or an imported model, has none."
    )


def _draw(sentences: Ragged, counts: Array, model: Stored) -> _Examples:
    """Subsample, and draw windows and negatives, as training does."""
    algorithm, window, negatives, threshold = (model.manifest.settings[n] for n in _OBJECTIVE)
    random = np.random.default_rng(0)
    keep = keep_probability(counts.clip(1), threshold)[sentences.values]
    kept = sentences.filter(random.random(len(keep)) < keep)
    centres = np.flatnonzero(np.repeat(kept.lengths > 1, kept.lengths))
    if not len(centres):
        raise NoLossError("The held-out text has no two known words in one line.")
    most = max(_MOST_TARGETS // ((window + 1) * (negatives + 1)), 1)
    centres = np.sort(random.permutation(centres)[:most])
    sentence = np.searchsorted(kept.starts, centres, side="right") - 1
    reach = random.integers(1, window + 1, len(centres))
    first = np.maximum(centres - reach, kept.starts[sentence])
    sizes = np.minimum(centres + reach, kept.starts[sentence + 1] - 1) - first
    others = runs(first, sizes)
    around = kept.values[others + (others >= np.repeat(centres, sizes))]
    if algorithm == "cbow":
        sources, true = Ragged.from_lengths(sizes, around), kept.values[centres]
    else:
        sources = Ragged(np.arange(len(around) + 1), np.repeat(kept.values[centres], sizes))
        true = around
    weights = negative_weights(counts)
    shared = random.choice(len(counts), _DISTINCT_NEGATIVES, p=weights / weights.sum())
    return _Examples(
        sources, np.column_stack([true, random.choice(shared, (len(true), negatives))])
    )


def _loss(model: Stored, vectors: Vectors, words: pa.Array, examples: _Examples) -> float:
    (starts, sources), targets = examples
    distinct, sources = np.unique(sources, return_inverse=True)
    spelt = words.take(distinct)
    # A vector is the mean of all its words' rows, so a word weighs as much as it has rows.
    rows = 1 + vectors.subwords.of(spelt).buckets.lengths
    sums = (vectors.of_tokens(spelt) + model.offset) * rows[:, None].astype(np.float32)
    distinct, narrowed = np.unique(targets, return_inverse=True)
    contexts, narrowed = _context_rows(model, words.take(distinct)), narrowed.reshape(targets.shape)

    total = 0.0
    for batch in steps(
        range(len(targets)), max(_BATCH_FLOATS // targets[0].size // vectors.dim, 1)
    ):
        lists = Ragged(starts, sources).take(np.array(batch))
        h = row_means(sums, lists, np.add.reduceat(rows[lists.values], lists.starts[:-1]))
        chosen = narrowed[batch.start : batch.stop]
        scores = np.einsum("pd,ptd->pt", h, contexts[chosen])
        scores[:, 0] *= -1
        scores[:, 1:][chosen[:, 1:] == chosen[:, :1]] = -np.inf  # the true word is no negative
        total += float(np.logaddexp(0, scores).sum(dtype=np.float64))
    return total / len(targets)


def _context_rows(model: Stored, words: pa.Array) -> Array:
    rows, wanted = np.zeros((len(words), model.manifest.dim), np.float32), Lexicon.of(words)
    for batch in model.read("training"):
        at = wanted.find(batch["word"])
        rows[at[at != UNKNOWN]] = batch["context"][at != UNKNOWN]
    return rows
