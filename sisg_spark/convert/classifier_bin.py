"""Writing a classifier as fastText's .bin, a few rows at a time."""

from collections.abc import Iterator

import numpy as np

from sisg_spark.convert.batches import row_batches
from sisg_spark.errors import UsageError
from sisg_spark.model import fasttext_format as layout
from sisg_spark.model.format import ClassifierRules, Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.settings import RULES


def classifier_bin(model: StoredModel) -> Iterator[bytes]:
    manifest, rules = model.manifest, model.manifest.classifier
    assert rules
    if rules.is_pruned:
        raise UsageError(
            f"{model.location} was imported from a pruned .ftz, which a .bin cannot hold. "
            "Give fastText that .ftz."
        )
    arguments = _arguments(manifest, rules)
    yield layout.header(arguments)
    yield from _dictionary(model, rules)

    # fastText has no offset. But a mean has it if every row does.
    offset = np.array(rules.offset or [0] * manifest.dim, "<f4")
    unstored = (0, 0), (0, arguments.dim - manifest.dim)  # columns of zeros
    yield layout.dense_header(manifest.rows("words") + arguments.buckets, arguments.dim)
    for rows in model.read("words"):
        yield np.pad(rows["vector"] + offset, unstored).tobytes()
    for vectors in _every_bucket(model, arguments.buckets):
        yield np.pad(vectors + offset, unstored).tobytes()

    yield layout.dense_header(manifest.rows("labels"), arguments.dim)
    for rows in model.read("labels"):
        yield np.pad(rows["vector"], unstored).tobytes()


def _arguments(manifest: Manifest, rules: ClassifierRules) -> layout.Arguments:
    settings = manifest.settings
    loss_numbers = {name: number for number, name in layout.LOSSES.items()}
    has_buckets = settings["maxn"] or rules.word_ngrams > 1
    return layout.Arguments(
        dim=settings["dim"],
        window=RULES["window"].default,
        epochs=settings["epochs"],
        min_count=min(settings["min_count"], layout.MAX_INT32),
        negatives=RULES["negatives"].default,
        word_ngrams=rules.word_ngrams,
        loss=loss_numbers[rules.loss],
        model=layout.SUPERVISED,
        buckets=settings["buckets"] if has_buckets else 0,
        minn=settings["minn"],
        maxn=settings["maxn"],
        rate_updates=layout.RATE_UPDATES,
        frequent_threshold=RULES["frequent_threshold"].default,
    )


def _dictionary(model: StoredModel, rules: ClassifierRules) -> Iterator[bytes]:
    words, labels = model.manifest.rows("words"), model.manifest.rows("labels")
    tokens = model.manifest.corpus.get("tokens", words)  # which only further training would read
    yield layout.DICTIONARY.pack(words + labels, words, labels, tokens)
    yield layout.PRUNING.pack(layout.NOT_PRUNED)
    for rows in model.read("words"):
        counts = rows["count"].clip(1).tolist()  # A word that came from word vectors has none.
        yield layout.entries(rows["word"].to_pylist(), counts, layout.WORD_ENTRY)
    for rows in model.read("labels"):
        names = [rules.label_prefix + label for label in rows["label"].to_pylist()]
        if any("\0" in name for name in names):
            raise UsageError("A .bin file cannot hold a label that has a NUL character.")
        yield layout.entries(names, rows["count"].tolist(), layout.LABEL_ENTRY)


def _every_bucket(model: StoredModel, buckets: int) -> Iterator[Array]:
    """A model stores only the buckets that training met. A .bin has the others too, as zeros."""
    dim = model.manifest.dim

    def filled(span: range, stored: Array, vectors: Array) -> Iterator[Array]:
        for batch in row_batches(span.stop, dim, first=span.start):
            first, stop = np.searchsorted(stored, [batch.start, batch.stop])
            rows = np.zeros((batch.stop - batch.start, dim), "<f4")
            rows[stored[first:stop] - batch.start] = vectors[first:stop]
            yield rows

    done = 0
    for rows in model.read("subwords"):
        stop = min(int(rows["bucket"][-1]) + 1, buckets)
        yield from filled(range(done, stop), rows["bucket"], rows["vector"])
        done = stop
    yield from filled(range(done, buckets), np.zeros(0, np.int64), np.zeros((0, dim)))
