"""A corpus that has been read, and the jobs that count and encode it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from sisg_spark.corpus import encoding, vocabulary
from sisg_spark.corpus.chunks import rewrite_chunks
from sisg_spark.corpus.encoded import Stream
from sisg_spark.corpus.holding_out import HoldingOut
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import ranked
from sisg_spark.corpus.vocabulary import Known, Vocabulary, Words
from sisg_spark.errors import TooLittleTextError
from sisg_spark.executors import Executors, Item, Mapper
from sisg_spark.ragged import divide
from sisg_spark.settings import Settings
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import in_parallel
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.tokenizers import TokenizerRules

_TASK_CHUNKS, _TASK_REGIONS = 32, 4
# A mapper sends a block to each reducer. So with a limit, the blocks grow only as the corpus does.
_MOST_REDUCERS = 1024
_TASK_WORDS = 400_000  # whose n-grams one task can count in about a gigabyte, at worst
# A classifier learns from a rare word's n-grams, though the word gets no row. In a corpus of more
# tokens than this, such words would take much memory and teach little.
_MOST_WITH_RARE_WORDS = 20_000_000


class Counting(NamedTuple):
    """The settings that decide the vocabulary and the order of the sentences."""

    min_count: int
    max_vocab: int | None
    seed: int

    @staticmethod
    def of(settings: Settings) -> "Counting":
        return Counting(settings.min_count, settings.max_vocab, settings.seed)


@dataclass
class Corpus:
    """Chunks of tokens in `folder`. They are counted and encoded once, when first needed."""

    executors: Executors
    folder: Location
    stats: InputStats
    counting: Counting
    known: Known | None = None
    tokenizer: TokenizerRules = field(default_factory=partial(TokenizerRules.new, "words"))
    tables: dict[str, str] = field(default_factory=dict)  # the file of each that was applied

    def rewritten(self, table: str, file: str, load: Callable[[], Rewriting]) -> "Corpus":
        """Apply one of the tokenizer's tables to the chunks. This corpus is gone after that."""
        stats = replace(self.stats, chunks=[], chunk_tokens=[])
        task = partial(rewrite_chunks, self.folder, load, has_labels=bool(self.stats.labels))
        for written in self.executors.map(f"apply the {table}", task, self.chunk_groups()):
            stats.chunks += written.chunks
            stats.chunk_tokens += written.chunk_tokens
            stats.joined_tokens += written.joined_tokens
        self.delete_chunks()
        return replace(self, stats=stats, tables=self.tables | {table: file})

    @cached_property
    def words(self) -> Words:
        """The words that are frequent enough."""
        groups = self.chunk_groups()
        least = min(self.counting.min_count, self.stats.tokens + 1)
        if self.stats.labels and self.stats.tokens <= _MOST_WITH_RARE_WORDS:
            least = 1
        reducers = min(len(groups), _MOST_REDUCERS)
        mapper = Mapper(partial(vocabulary.partial_counts, self.folder, reducers), reducers)
        add_up = partial(vocabulary.write_totals, self.folder, least, self.known)
        totals = self.executors.map_reduce("count the words", groups, [mapper], add_up)
        rank = partial(vocabulary.write_words, self.folder, self.counting.max_vocab, self.known)
        [words] = self.executors.map("rank the words", rank, [totals])
        if not words.tokens:
            raise TooLittleTextError(
                f"No word occurs {self.counting.min_count:,} times among the "
                f"{self.stats.tokens:,} tokens of the input. Lower --min-count, or add text."
            )
        return words

    def vocabulary(self, subwords: Subwords) -> Vocabulary:
        """Count the character n-grams of the words."""
        tasks = math.ceil(self.words.size / _TASK_WORDS)
        if self.words.size > _TASK_WORDS // 8:  # Then a second task saves more than it takes.
            tasks = max(tasks, 2)
        ranges = divide(range(subwords.buckets), tasks)
        task = partial(vocabulary.count_ngrams, self.folder, self.words, subwords)
        return Vocabulary(self.words, self.executors.map("count the n-grams", task, ranges))

    @cached_property
    def streams(self) -> tuple[Stream, Stream]:
        """The sentences as ids in a random order: those to train on, and those held out."""
        regions = encoding.regions_of(self.stats.chunks, self.stats.chunk_tokens)
        encoder = encoding.Encoder(
            self.folder,
            self.words,
            self.counting.seed,
            HoldingOut.of(self.stats),
            ranked(self.stats.labels),
        )
        tasks = self._shares(regions, _TASK_REGIONS)
        written = self.executors.map("encode the sentences", encoder.write_parts, tasks)
        return encoder.streams([encoded for of_task in written for encoded in of_task])

    def copied_to(self, folder: Location) -> "Corpus":
        """Give a run a copy of the counted words and the encoded sentences, to own."""
        source = self.folder
        names = [self.words.file, *(part.file for stream in self.streams for part in stream.parts)]
        names += self.tables.values()
        self.executors.map(
            "copy the corpus", lambda name: (source / name).copy(folder / name, durable=True), names
        )
        copy = replace(self, folder=folder)
        copy.words, copy.streams = self.words, self.streams
        return copy

    def delete_chunks(self) -> None:
        """Have the executors delete them, as there may be too many for the driver."""
        self.executors.map("delete the chunks", partial(_delete, self.folder), self.chunk_groups())

    def chunk_groups(self) -> list[list[str]]:
        return self._shares(self.stats.chunks, _TASK_CHUNKS)

    def _shares(self, items: list[Item], usual: int) -> list[list[Item]]:
        """Cut a list into whole waves of tasks, each with at most twice `usual` items."""
        slots = self.executors.slots
        tasks = min(slots * max(len(items) // (slots * usual), 1), len(items))
        return [items[span.start : span.stop] for span in divide(range(len(items)), tasks or 1)]


def _delete(folder: Location, names: list[str]) -> None:
    list(in_parallel(Location.delete, [folder / name for name in names]))
