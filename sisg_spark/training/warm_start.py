"""Starting from an earlier model: words keep their rows by spelling, and buckets by number.

A task for each stored file sorts its rows by their new shard, so that every row is read once.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sisg_spark.corpus.vocabulary import read_lexicon
from sisg_spark.errors import UsageError
from sisg_spark.model.format import StoredFile, read_part
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, find_sorted
from sisg_spark.rounds.checkpoint import Run
from sisg_spark.rounds.plan import CONTEXTS, INPUTS
from sisg_spark.settings import Settings, flag, recorded
from sisg_spark.storage.arrays import ArrayFile, save_arrays
from sisg_spark.storage.location import Location
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.ngrams import Subwords


class Carried(NamedTuple):
    """Some of the earlier model's rows, for one shard."""

    shard: int
    file: Location

    def put_into(self, values: Array) -> None:
        file = ArrayFile(self.file)
        values[file.array(f"rows-{self.shard}")] = file.array(f"values-{self.shard}")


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


def carry_rows(
    model: StoredModel, run: Run, corpus: Location, folder: Location, stored: StoredFile
) -> list[Carried]:
    """Write those rows of one stored file that the new vocabulary has too."""
    pieces = defaultdict(list)
    for table, rows, values in _placed(model, run, corpus, stored):
        for number, shard in enumerate(run.plan.shards):
            if shard.table == table and (ours := (rows >= shard.start) & (rows < shard.stop)).any():
                pieces[number].append((rows[ours] - shard.start, values[ours]))
    contents = {}
    for number, found in pieces.items():
        contents[f"rows-{number}"] = np.concatenate([rows for rows, _ in found])
        contents[f"values-{number}"] = np.concatenate([values for _, values in found])
    file = folder / save_arrays(folder, "carried", **contents)
    return [Carried(number, file) for number in pieces]


def _placed(
    model: StoredModel, run: Run, corpus: Location, stored: StoredFile
) -> Iterator[tuple[str, Array, Array]]:
    """Yield a table, rows of it, and their values. Training continues from before centring."""
    if stored.table == "training":
        lexicon = read_lexicon(corpus, run.vocabulary.words)
        for batch in read_part(model.location, stored):
            rows = lexicon.find(batch["word"])
            yield INPUTS, rows[rows != UNKNOWN], batch["input"][rows != UNKNOWN] + model.offset
            yield CONTEXTS, rows[rows != UNKNOWN], batch["context"][rows != UNKNOWN]
    else:
        reached = run.vocabulary.buckets(corpus)
        for batch in read_part(model.location, stored):
            at = find_sorted(reached, batch["bucket"])
            yield INPUTS, run.size.words + at[at >= 0], batch["vector"][at >= 0] + model.offset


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
