"""The loss on text that training never saw. Models are compared on the same pairs and negatives.

A model keeps the sentences that it held out, each with its hash. Every run holds out the sentences
whose hash is below its share, so those below the smallest share are new to all the models compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sisg_spark.errors import NoLossError
from sisg_spark.kernels.loss import draw_held_out, mean_loss
from sisg_spark.kernels.sampling import Distribution, Examples, SamplingOptions
from sisg_spark.kernels.simd import Matrix
from sisg_spark.lookup.vectors import Vectors
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, Ragged
from sisg_spark.text.lexicon import SENTENCE_END, UNKNOWN, Lexicon
from sisg_spark.text.tokenizers import Tokens, intern

_OBJECTIVE = ("algorithm", "window", "negatives", "frequent_threshold")


@dataclass(frozen=True)
class Losses:
    losses: list[float]  # of each model: the mean for a pair with its negatives
    pairs: int
    tokens: int
    left_out: int  # tokens that some model does not know


def held_out_losses(models: Sequence[StoredModel], text: list[str] | None = None) -> Losses:
    """Measure on `text`, or else on the held-out sentences of the first model that has some."""
    _check_comparable(models)
    first, *others = vectors = [Vectors.of(model) for model in models]
    words = first.lexicon.words
    is_shared = np.ones(len(words), np.bool_)
    for other in others:
        is_shared &= other.lexicon.find(words) != UNKNOWN
    words, counts = words.filter(is_shared), first.arrays.counts[is_shared].clip(1)

    tokens = _held_out(models) if text is None else first.tokenizer.split_all(pa.array(text))
    ids = Lexicon.of(words).find(tokens.words)[tokens.ids.values]
    sentences = Ragged(tokens.ids.starts, ids).filter(ids != UNKNOWN)
    # Only the start of a long text is used, so that must be a fair sample. Held-out sentences are
    # shuffled already, and in their stored order they give the very pairs that training measured.
    if text is not None:
        sentences = sentences.take(np.random.default_rng(0).permutation(len(sentences.lengths)))
    examples, sources, targets = _draw(sentences, counts, models[0])
    losses = [
        _loss(*each, words.take(sources), words.take(targets), examples)
        for each in zip(models, vectors, strict=True)
    ]
    return Losses(losses, len(examples.targets), len(ids), len(ids) - len(sentences.values))


def _check_comparable(models: Sequence[StoredModel]) -> None:
    for model in models:
        if not model.has("training"):
            raise NoLossError(f"{model.location} has no training/ table, which the loss needs.")
    for name in _OBJECTIVE:
        if len({model.manifest.settings[name] for model in models}) > 1:
            raise NoLossError(f"The models differ in {name}, so their losses are not comparable.")


def _held_out(models: Sequence[StoredModel]) -> Tokens:
    share = min(model.manifest.corpus.get("held_out_share", 1.0) for model in models)
    for model in models:
        if share and model.has("held_out"):
            lists = [rows["tokens"].filter(rows["lot"] < share) for rows in model.read("held_out")]
            return intern(pa.concat_arrays(lists))
    raise NoLossError(
        "No sentences were held out: a corpus under 200,000 tokens, or an imported model, has none."
    )


def _draw(sentences: Ragged, counts: Array, model: StoredModel) -> tuple[Examples, Array, Array]:
    algorithm, window, negatives, threshold = (model.manifest.settings[n] for n in _OBJECTIVE)
    if len(sentences.values):
        starts, ids = sentences
        examples, sources, targets = draw_held_out(
            np.insert(ids, starts[1:], SENTENCE_END),
            SamplingOptions(algorithm == "cbow", window, negatives),
            Distribution.of(counts, threshold),
        )
        if len(targets):
            return examples, sources, targets
    raise NoLossError("The held-out text has no two known words in one line.")


def _loss(
    model: StoredModel, vectors: Vectors, sources: pa.Array, targets: pa.Array, examples: Examples
) -> float:
    sizes = 1 + vectors.subwords.of(sources).buckets.lengths
    sums = (vectors.of_tokens(sources) + model.offset) * sizes[:, None]
    contexts, wanted = np.zeros((len(targets), vectors.dim), np.float32), Lexicon.of(targets)
    for batch in model.read("training"):
        at = wanted.find(batch["word"])
        contexts[at[at != UNKNOWN]] = batch["context"][at != UNKNOWN]
    return mean_loss(Matrix.of(sums), sizes, Matrix.of(contexts), examples)
