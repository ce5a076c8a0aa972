"""Writing a model as fastText's .bin or .vec, or as word2vec's binary, a few rows at a time."""

import logging
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.convert.batches import row_batches
from sisg_spark.convert.classifier_bin import classifier_bin
from sisg_spark.convert.vectors_bin import vectors_bin
from sisg_spark.errors import UsageError
from sisg_spark.model.guards import check_output_file
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.scripts import SEGMENTED
from sisg_spark.vectors.vectors import Vectors

log = logging.getLogger(__name__)
# The characters at which each format's readers end a word. fastText's own ends one at NUL too.
_WORD_ENDS = {".bin": r"\x00", ".vec": r"[\x00 \t\n\v\f\r]", ".w2v": r"[\x00 \n]"}


def export(source: Location, output: Location, *, overwrite: bool) -> None:
    """Write the model in the format that the output's suffix names."""
    suffix = output.name[-4:].lower()
    if suffix not in _WORD_ENDS:
        raise UsageError(
            f"The output must end in .bin, .vec or .w2v, which {output.name} does not."
        )
    model = StoredModel.checked(source)
    output = check_output_file(output, [source, model.location], overwrite=overwrite)
    if model.manifest.classifier:
        _export_classifier(model, output, suffix)
        return
    if suffix == ".bin":
        _check_ngrams(model.manifest.subwords)
    vectors = Vectors.of(model)
    _check_words(vectors.lexicon.words, suffix)

    if suffix == ".bin":
        pieces = vectors_bin(model, vectors)
    elif suffix == ".vec":
        pieces = _vec(vectors)
    else:
        pieces = _w2v(vectors)
    with output.replacing() as file:
        for piece in pieces:
            file.write(piece)
    if model.manifest.rows("phrases") or SEGMENTED in model.manifest.tokenizer.scripts.values():
        log.warning(
            f"A {suffix} file has the vectors, but cannot segment a text or join its phrases. "
            "Give its reader the tokens of `sisg tokenize --model` or of `sisg_tokens`."
        )


def _export_classifier(model: StoredModel, output: Location, suffix: str) -> None:
    if suffix != ".bin":
        raise UsageError(f"{model.location} is a classifier, which only a .bin can hold.")
    with output.replacing() as file:
        for piece in classifier_bin(model):
            file.write(piece)
    if not model.manifest.is_imported:
        log.info(
            "For the same predictions, give fastText each text's tokens with spaces between them: "
            "' '.join(model.tokens(text)) in Python, or array_join(sisg_tokens(text), ' ') in SQL."
        )


def _check_ngrams(subwords: Subwords) -> None:
    if subwords.jamo:
        difference = "takes its n-grams over jamo"
        remedy = "without --jamo"
    elif subwords.script_ngrams:
        difference = "has shorter n-grams for Chinese, Japanese and Thai"
        remedy = "with --no-script-ngrams"
    else:
        return
    raise UsageError(
        f"This model {difference}, which fastText cannot reproduce: it would give wrong vectors "
        f"for unseen words. A .vec holds the known words correctly. For a .bin, train {remedy}."
    )


def _check_words(words: pa.Array, suffix: str) -> None:
    refused = words.filter(pc.match_substring_regex(words, _WORD_ENDS[suffix]))
    if not len(refused):
        return
    message = (
        f"A {suffix} file cannot hold the word {refused[0].as_py()!r} ({len(refused):,} in all): "
        "its readers would split it."
    )
    if suffix != ".bin":
        message += " Export .bin instead."
    raise UsageError(message)


def _w2v(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    yield f"{len(words)} {vectors.dim}\n".encode()
    for batch in row_batches(len(words), vectors.dim):
        rows = zip(words[batch].to_pylist(), vectors.word_rows.take(batch), strict=True)
        yield b"".join(b"%s %s\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _vec(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    yield f"{len(words)} {vectors.dim}\n".encode()
    line_format = "%s" + " %.8g" * vectors.dim + "\n"
    for batch in row_batches(len(words), vectors.dim):
        rows = zip(words[batch].to_pylist(), vectors.word_rows.take(batch).tolist(), strict=True)
        yield "".join(line_format % (word, *row) for word, row in rows).encode()
