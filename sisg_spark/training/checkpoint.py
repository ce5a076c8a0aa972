"""What a run is, and how far it has come. Both are small: names of files, and statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from sisg_spark.corpus.encoded import Stream
from sisg_spark.corpus.holding_out import held_out_share
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.settings import RULES, WORKERS
from sisg_spark.text.tokenizers import TokenizerRules
from sisg_spark.training.plan import Plan
from sisg_spark.training.segments import SegmentFile


@dataclass(frozen=True)
class Run:
    """All that stays the same from round to round."""

    name: str
    started: str
    settings: dict[str, Any]  # resolved, as the model will record them
    automatic: dict[str, str]  # the settings that the run chose itself, each with its reason
    tokenizer: TokenizerRules
    stats: Annotated[InputStats, "reading"]
    vocabulary: Vocabulary
    plan: Plan
    training: Stream
    held_out: Stream
    corpus_folder: str
    starts_from: str | None = None  # where the earlier model lies, if there is one
    base: dict[str, Any] | None = None  # what the objective noted of that model
    token_tables: dict[str, str] = field(default_factory=dict)  # each one's file, by its name

    def corpus_figures(self) -> dict[str, Any]:
        """Account for every token that was read."""
        return corpus_figures(self.stats, self.vocabulary) | {
            "held_out_share": held_out_share(self.stats),
            "held_out_tokens": self.held_out.tokens,
            "trained_tokens": self.training.tokens,
        }


def corpus_figures(stats: InputStats, vocabulary: Vocabulary) -> dict[str, Any]:
    counted_tokens = stats.tokens - stats.overlong_tokens - stats.joined_tokens
    figures = {
        "inputs": stats.inputs,
        "skipped_files": stats.skipped_files,
        "rows": stats.rows,
        "fingerprint": stats.fingerprint,
        "words": vocabulary.words.size,
        "ngrams": vocabulary.total("ngrams"),
        "ngram_rows": vocabulary.total("buckets"),
        "collision_rate": vocabulary.collision_rate,
        "sentences": stats.sentences,
        "invalid_bytes": stats.invalid_bytes,
        "tokens": stats.tokens,
        "overlong_tokens": stats.overlong_tokens,
        "joined_tokens": stats.joined_tokens,
        "rare_tokens": counted_tokens - vocabulary.words.tokens,
    }
    if not stats.labels:
        return figures
    # A classifier's n-grams are not counted: they get their rows as training meets them.
    for name in ("ngrams", "ngram_rows", "collision_rate"):
        del figures[name]
    return figures | {
        "labels": len(stats.labels),
        "labelled_rows": stats.labelled_rows,
        "rows_with_several_labels": stats.rows_with_several_labels,
        "unlabelled_rows": stats.unlabelled_rows,
        "wordless_rows": stats.wordless_rows,
    }


def plan_figures(
    plan: Plan, settings: Mapping[str, Any], automatic: Mapping[str, str], threads: int
) -> dict[str, Any]:
    """Describe the plan as the manifest and `--dry-run --json` do."""
    of_workers = {name: value for name, value in settings.items() if RULES[name].group == WORKERS}
    return of_workers | {"rounds": len(plan.rounds), "threads": threads, "automatic": [*automatic]}


@dataclass(frozen=True)
class Derived:
    """Files in the corpus folder that the trainer works out once, beside the first weights."""

    index: list[SegmentFile]  # for each shard of words, their n-grams
    held_out_examples: str | None


class State(NamedTuple):
    """The files of the weights after some round. Only the trainer knows what is in them."""

    folder: str
    inputs: list[SegmentFile]
    outputs: Annotated[list[SegmentFile], "contexts"]


class Weights(NamedTuple):
    """All that a trainer needs to go on from where it is."""

    derived: Derived
    state: State


@dataclass(frozen=True)
class RoundRecord:
    """One round's line in the manifest. A task's seconds are those of the slowest task."""

    epoch: int
    tokens: int
    training_loss: float | None
    held_out_loss: float | None
    norm: float  # the root of the rows' mean squared length
    damping: Annotated[float, "caution"]
    seconds: float  # the whole round, as the driver saw it
    train_seconds: float
    merge_seconds: float
    transfer_seconds: float
    bytes_read: int  # by all tasks
    bytes_written: int
    rate_factor: float = 1.0  # under 1 if this round, or an earlier one, diverged at first
    worker_seconds: float | None = None  # with reading its rows and writing its deltas


@dataclass(frozen=True)
class Provenance:
    """What the model will record of the text that it has learnt. No task needs it."""

    learnt: list[str] = field(default_factory=list)
    as_of: str | None = None


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    derived: Derived
    state: State
    rounds: list[RoundRecord] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def weights(self) -> Weights:
        return Weights(self.derived, self.state)
