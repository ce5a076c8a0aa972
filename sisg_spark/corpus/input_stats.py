"""Counts of what has been read, and the warnings that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from sisg_spark.corpus.labels import check_label_count
from sisg_spark.corpus.signs import Signs
from sisg_spark.settings import Settings
from sisg_spark.text.words import LONGEST_TOKEN


@dataclass
class InputStats:
    """Counts of what has been read. Those of several tasks add up."""

    chunks: list[str] = field(default_factory=list)  # in the order of the input
    chunk_tokens: list[int] = field(default_factory=list)  # how many each of them holds
    inputs: list[dict[str, Any]] = field(default_factory=list)  # as the manifest describes them
    skipped_files: int = 0
    learnt_files: int = 0  # that an update left out, as its model has learnt them
    whole_files: list[str] = field(default_factory=list)  # digests of those that were read in full
    rows: int = 0  # that passed --where
    first_sentence: list[str] = field(default_factory=list)  # its start, as tokens
    sentences: int = 0
    tokens: int = 0  # with the over-long ones
    overlong_tokens: int = 0
    ready_made_tokens: int = 0
    unsegmented_tokens: int = 0  # that look like whole clauses
    joined_tokens: int = 0  # by which joining phrases and compounds has shortened the text
    signs: Signs = field(default_factory=Signs)
    records_without_text: int = 0
    without_text_in: list[str] = field(default_factory=list)
    invalid_bytes: int = 0
    invalid_in: list[str] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # how many rows have each
    labelled_rows: int = 0  # that have words too
    rows_with_several_labels: int = 0
    unlabelled_rows: int = 0
    wordless_rows: int = 0  # that have a label
    checksum: int = 0  # the sentences' fingerprints, summed, so that their order is irrelevant

    def add(self, other: "InputStats") -> None:
        for label, count in other.labels.items():
            self.labels[label] = self.labels.get(label, 0) + count
        check_label_count(len(self.labels))
        for name in (item.name for item in fields(self) if item.name != "labels"):
            total = getattr(self, name)
            total += getattr(other, name)
            setattr(self, name, total)
        for examples in (self.invalid_in, self.without_text_in, self.first_sentence):
            del examples[1:]  # one is enough
        self.checksum %= 2**64

    def note_invalid(self, count: int, source: object) -> None:
        if count:
            self.add(InputStats(invalid_bytes=count, invalid_in=[str(source)]))

    @property
    def totals(self) -> "InputStats":
        """These counts, without what only the start of a run needs."""
        return replace(self, chunks=[], chunk_tokens=[], whole_files=[], first_sentence=[])

    @property
    def fingerprint(self) -> str:
        return f"{self.checksum:016x}"

    def applied(self, settings: Settings) -> Settings:
        """Return the effective settings: ready-made tokens pass through no tokenizer."""
        if self.ready_made_tokens:
            tokenizer = "whitespace" if settings.tokenizer == "words" else settings.tokenizer
            return replace(settings, tokenizer=tokenizer, spell_digits=False)
        return settings

    def warnings(self) -> Iterator[str]:
        if self.invalid_bytes:
            yield (
                f"Replaced {self.invalid_bytes:,} invalid byte(s), some in {self.invalid_in[0]}. "
                "A file in another encoding needs --encoding."
            )
        if self.records_without_text:
            yield f"{self.records_without_text:,} record(s) lack {self.without_text_in[0]}."
        if self.unlabelled_rows:
            yield f"Left out {self.unlabelled_rows:,} row(s) with no label."
        if self.wordless_rows:
            yield f"Left out {self.wordless_rows:,} row(s) with a label but no words."
        if self.overlong_tokens:
            yield f"Skipped {self.overlong_tokens:,} token(s) of over {LONGEST_TOKEN} characters."
        if self.unsegmented_tokens > self.tokens / 10:
            yield (
                "The text looks unsegmented: whole clauses are single tokens. Chinese, Japanese "
                "and Thai are segmented only in texts, by a new model's --tokenizer words."
            )
