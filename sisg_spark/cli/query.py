"""The commands that inspect and query a model."""

import argparse
import json
import logging
from typing import Any

import pyarrow as pa

from sisg_spark.classifiers.served import ServedClassifier, find_served
from sisg_spark.cli.options import add_command, add_model_command
from sisg_spark.display.tables import printable
from sisg_spark.display.units import show_bytes
from sisg_spark.errors import UsageError
from sisg_spark.lookup.classifier import Classifier
from sisg_spark.lookup.model import Model
from sisg_spark.model.stored import StoredModel
from sisg_spark.model.token_tables import words_by_table
from sisg_spark.storage.location import Location
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.tokenizers import TOKENIZERS, TokenizerRules

log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    add_model_command(commands, "info", _info)

    nearest = add_model_command(commands, "nearest", _nearest)
    nearest.add_argument("word", type=_as_utf8)
    _add_neighbour_flags(nearest)

    analogy = add_model_command(commands, "analogy", _analogy)
    for name in ("a", "b", "c"):
        analogy.add_argument(name, metavar=name.upper(), type=_as_utf8)
    _add_neighbour_flags(analogy)

    explain = add_model_command(commands, "explain", _explain)
    explain.add_argument("word", type=_as_utf8)

    predict = add_model_command(commands, "predict", _predict)
    predict.add_argument("text", nargs="+", type=_as_utf8)
    predict.add_argument("-k", type=int, default=1, help="How many labels. Default: 1.")

    tokenize = add_command(commands, "tokenize", _tokenize)
    tokenize.add_argument("text", nargs="+", type=_as_utf8)
    rules = tokenize.add_mutually_exclusive_group()
    rules.add_argument("--tokenizer", choices=TOKENIZERS, default="words")
    rules.add_argument("--model", help="Use this model's rules.")


def _add_neighbour_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", type=int, default=10, help="How many words. Default: 10.")
    parser.add_argument("--min-count", type=int, default=0, help="Leave out rarer words.")


def _as_utf8(argument: str) -> str:
    """Read as UTF-8 what the locale could not decode."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def _tokenize(options: argparse.Namespace) -> None:
    """Show the tokens of a text, as training and look-up would see them."""
    text = " ".join(options.text)
    if options.model:
        location, manifest = StoredModel.at(Location.of(options.model))
        rewriting = Rewriting.of(manifest.tokenizer, words_by_table(location, manifest))
        words, ids = rewriting.applied(manifest.tokenizer.tokenizer.split_all(pa.array([text])))
        tokens = words.take(ids.values).to_pylist()
    else:
        tokens = TokenizerRules.new(options.tokenizer).tokenizer.split(text)
    if options.json:
        print(json.dumps(tokens))
    else:
        print(" ".join(map(printable, tokens)))


def _info(options: argparse.Namespace) -> None:
    """Check a model's files, and describe it."""
    location, manifest = StoredModel.checked(Location.of(options.model))
    if options.json:
        print(json.dumps(manifest.to_json()))
        return
    facts = {
        "model": location,
        "version": manifest.version,
        "created": manifest.created,
        "words": f"{manifest.rows('words'):,}",
        "n-gram rows": f"{manifest.rows('subwords'):,}",
        "labels": f"{manifest.rows('labels'):,}" if manifest.classifier else "",
        "phrases": f"{manifest.rows('phrases'):,}" if manifest.table("phrases") else "",
        "dimensions": manifest.dim,
        "size": show_bytes(sum(file.size for file in manifest.files)),
        "settings": _pairs(manifest.settings),
        "tokenizer": _pairs(
            vars(manifest.tokenizer) | {"scripts": None} | manifest.tokenizer.scripts
        ),
        "corpus": _pairs(manifest.corpus),
        "plan": _pairs(manifest.plan),
    }
    if manifest.rounds:
        last_round = manifest.rounds[-1]
        losses = {key: last_round[key] for key in ("training_loss", "held_out_loss")}
        facts["last round"] = _pairs(losses)
    for name, value in facts.items():
        if value:
            print(f"{name:<12} {value}")


def _predict(options: argparse.Namespace) -> None:
    """List a text's likeliest labels. The model may be one of fastText's files."""
    found = find_served(Location.of(options.model), version=None)
    if not isinstance(found, ServedClassifier):
        raise UsageError(f"{found.location} has word vectors, and this needs a classifier.")
    [labels] = Classifier(found).predict([" ".join(options.text)], options.k)
    if options.k and not labels:
        log.warning("The text has no label: the model knows none of its words or n-grams.")
    _print_scored(labels, ("label", "probability"), as_json=options.json)


def _vectors(path: str) -> Model:
    return Model(StoredModel.served(Location.of(path)))


def _nearest(options: argparse.Namespace) -> None:
    """List the words nearest to a word, seen or not, or to a text."""
    model = _vectors(options.model)
    neighbours = model.nearest(options.word, options.k, min_count=options.min_count)
    _warn_if_no_vector(model, {"The word": options.word})
    _print_scored(neighbours, ("word", "similarity"), as_json=options.json)


def _analogy(options: argparse.Namespace) -> None:
    """A is to B as C is to what?"""
    model = _vectors(options.model)
    answers = model.analogy(options.a, options.b, options.c, options.k, min_count=options.min_count)
    _warn_if_no_vector(model, {"A": options.a, "B": options.b, "C": options.c})
    _print_scored(answers, ("word", "similarity"), as_json=options.json)


def _explain(options: argparse.Namespace) -> None:
    """Rank a word's character n-grams by how much they matter to its vector."""
    model = _vectors(options.model)
    ngrams = model.explain(options.word)
    _warn_if_no_vector(model, {"The word": options.word})
    _print_scored(ngrams, ("ngram", "importance"), as_json=options.json)


def _warn_if_no_vector(model: Model, arguments: dict[str, str]) -> None:
    """The warning names the argument and does not quote it, because a log would keep the text."""
    vectors = model.vectors(arguments.values())
    for name, vector in zip(arguments, vectors, strict=True):
        if not vector.any():
            log.warning(f"{name} has no vector: it is unknown, and so are all its n-grams.")


def _print_scored(rows: list[tuple[str, float]], keys: tuple[str, str], *, as_json: bool) -> None:
    if as_json:
        text_key, score_key = keys
        print(json.dumps([{text_key: text, score_key: score} for text, score in rows]))
        return
    width = max((len(printable(text)) for text, _ in rows), default=0)
    for text, score in rows:
        print(f"{printable(text):<{width}}  {score:.4f}")


def _pairs(values: dict[str, Any]) -> str:
    """Return the values that are set, as `key=value key=value`."""
    pairs = []
    for key, value in values.items():
        if isinstance(value, float):
            pairs.append(f"{key}={value:.4g}")
        elif value is not None:
            pairs.append(f"{key}={value}")
    return " ".join(pairs)
