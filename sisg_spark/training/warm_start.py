"""Starting from an earlier model: words keep their rows by spelling, and buckets by number."""

from collections.abc import Mapping

import numpy as np

from sisg_spark.corpus.vocabulary import read_lexicon
from sisg_spark.errors import UsageError
from sisg_spark.model.format import StoredFile, read_part
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import find_sorted
from sisg_spark.rounds.checkpoint import Run
from sisg_spark.settings import Settings, flag, recorded
from sisg_spark.storage.location import Location
from sisg_spark.text.ngrams import Subwords
from sisg_spark.training.initialisation import Rows


def check_compatible(model: StoredModel, settings: Settings) -> None:
    """Refuse settings under which the model's rows would mean something else."""
    if not model.has("training"):
        raise UsageError(
            f"{model.location} has no training/ table, which a warm start needs. It was "
            "compressed, or imported from a .vec. Use the full model, or import the .bin."
        )
    theirs, ours = model.manifest.subwords, Subwords.of_settings(recorded(settings))
    names = ("minn", "maxn", "buckets", "jamo") if theirs.maxn else ("maxn",)
    pairs = {name: (getattr(theirs, name), getattr(ours, name)) for name in names}
    for name in ("dim", "algorithm"):
        pairs[name] = model.manifest.settings[name], getattr(settings, name)
    _refuse_differences(model, pairs)


def check_tokenizer(model: StoredModel, settings: Settings) -> None:
    """fastText does not record how its text was prepared, so an imported model suits any rules."""
    if not model.manifest.is_imported:
        rules = model.manifest.tokenizer
        pairs = {
            "tokenizer": (rules.name, settings.tokenizer),
            "spell_digits": (rules.spell_digits, settings.spell_digits),
        }
        _refuse_differences(model, pairs)


def warm_rows(model: StoredModel, run: Run, corpus: Location, stored: StoredFile) -> Rows:
    """Return the rows of one stored file that the new vocabulary has too, as before centring."""
    none = np.zeros(0, np.int64), np.zeros((0, run.size.dim), np.float32)
    found, is_words = [Rows(*none, *none)], stored.table == "training"
    lexicon, reached = read_lexicon(corpus, run.vocabulary.words), run.vocabulary.buckets(corpus)
    for batch in read_part(model.location, stored):
        at = lexicon.find(batch["word"]) if is_words else find_sorted(reached, batch["bucket"])
        rows, values = at[at >= 0], batch["input" if is_words else "vector"][at >= 0] + model.offset
        if is_words:
            found.append(Rows(rows, values, rows, batch["context"][at >= 0]))
        else:
            found.append(Rows(run.size.words + rows, values, *none))
    return Rows(*map(np.concatenate, zip(*found, strict=True)))


def _refuse_differences(model: StoredModel, pairs: Mapping[str, tuple[object, object]]) -> None:
    differing = [(name, theirs, ours) for name, (theirs, ours) in pairs.items() if theirs != ours]
    if differing:
        found = "; ".join(f"{name} {theirs}, not {ours}" for name, theirs, ours in differing)
        flags = " ".join(_as_flag(name, theirs) for name, theirs, _ in differing)
        raise UsageError(
            f"Cannot start from {model.location}, which has {found}. "
            f"Use {flags}, or train without --warm-start."
        )


def _as_flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value}"
