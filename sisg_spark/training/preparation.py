"""From the input to a corpus whose tokens are those that the finished model will give.

The tokenizer's tables are learnt here, or taken from an earlier model. Until the new model is
written, each is a file of arrays in the corpus's folder.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from sisg_spark.corpus.collocations import FEWEST_OCCURRENCES, Collocations
from sisg_spark.corpus.corpus import Corpus, Counting
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.languages import read_suitably
from sisg_spark.corpus.reading import Reading
from sisg_spark.corpus.vocabulary import Words, read_lexicon
from sisg_spark.executors import Executors
from sisg_spark.model.format import TABLES, StoredFile, write_part
from sisg_spark.model.stored import StoredModel
from sisg_spark.model.token_tables import read_whole, word_columns
from sisg_spark.settings import Settings
from sisg_spark.storage.arrays import ArrayFile, save_arrays
from sisg_spark.storage.location import Location
from sisg_spark.text.casing import Casing
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.scripts import SEGMENTED, UNSPACED
from sisg_spark.text.tokenizers import RULES_VERSION, TokenizerRules

_COMPOUND_THRESHOLD = 0.4
_FEWEST_FOR_COMPOUNDS = 100_000  # tokens. In less text, what recurs is a formula and not a word.


def read_corpus(
    executors: Executors,
    read: Callable[[Reading, Location], InputStats],
    folder: Location,
    settings: Settings,
    rules_version: int = RULES_VERSION,
    earlier: StoredModel | None = None,
) -> Corpus:
    """Read the input by the rules that suit it. `earlier` is the model that the run starts from."""
    counting = Counting.of(settings)

    def read_by(rules: TokenizerRules) -> InputStats:
        return read(Reading.of(settings, rules), folder)

    def discard(stats: InputStats) -> None:
        Corpus(executors, folder, stats, counting).delete_chunks()

    rules = TokenizerRules.new(settings.tokenizer, rules_version, settings.spell_digits)
    updated = earlier.manifest.tokenizer if earlier and settings.update else None
    stats, rules = read_suitably(read_by, discard, rules, updated)
    if stats.ready_made_tokens:
        rules = TokenizerRules.new(stats.applied(settings).tokenizer)
    return Corpus(executors, folder, stats, counting, tokenizer=rules)


def with_tables(corpus: Corpus, settings: Settings, earlier: StoredModel | None = None) -> Corpus:
    """Rewrite the corpus by the tables that its model is to have. Most models have none."""
    rules, folder = corpus.tokenizer, corpus.folder

    def kept(table: str) -> str | None:
        if not (earlier and earlier.manifest.table(table)):
            return None
        task = partial(_copy_table, folder, table)
        return corpus.executors.map(f"read the {table}", task, [earlier])[0]

    def rewritten(table: str, file: str) -> Corpus:
        return corpus.rewritten(table, file, partial(_rewriting, rules, table, folder / file))

    if rules.capital_i:
        file = kept("casing") if settings.update else None
        corpus = rewritten("casing", file or _learn_casing(corpus, rules.capital_i))
    if rules.scripts.get("thai") == SEGMENTED:
        file = kept("compounds")
        if not (file or settings.update):
            file = _learn_compounds(corpus, settings)
        if file:
            corpus = rewritten("compounds", file)
    if settings.phrases:
        corpus = rewritten("phrases", kept("phrases") or _learn_phrases(corpus, settings))
    return corpus


def write_table(corpus_folder: Location, model: Location, table: tuple[str, str]) -> StoredFile:
    """Give a model one of its tables, by the table's name and its file in the corpus's folder."""
    name, file = table
    arrays = ArrayFile(corpus_folder / file)
    columns: dict[str, Any] = {}
    for column in TABLES[name].names:
        read = arrays.strings if column in word_columns(name) else arrays.array
        columns[column] = read(column)
    (model / name).make_folder()
    return write_part(model, name, 0, columns)


def _own_words(corpus: Corpus) -> Words:
    """Count the text's words, without those of an earlier model."""
    return replace(corpus, known=None).words


def _copy_table(folder: Location, table: str, model: StoredModel) -> str:
    return save_arrays(folder, table, **read_whole(model.location, model.manifest, table))


def _learn_casing(corpus: Corpus, usual: str) -> str:
    task = partial(_write_casing, corpus.folder, usual)
    return corpus.executors.map("learn the casing", task, [_own_words(corpus)])[0]


def _write_casing(folder: Location, usual: str, words: Words) -> str:
    file = folder / words.file
    casing = Casing.learnt(usual, read_lexicon(file), ArrayFile(file).array("counts"))
    return save_arrays(folder, "casing", word=casing.exceptions)


def _learn_compounds(corpus: Corpus, settings: Settings) -> str | None:
    """ICU cuts most Thai compounds into parts, whose vectors would then only predict each other."""
    thai_tokens = corpus.stats.signs.scripts["thai"].tokens
    if thai_tokens < _FEWEST_FOR_COMPOUNDS:
        return None
    collocations = Collocations(
        folder=corpus.folder,
        words=_own_words(corpus),
        tokens=thai_tokens,
        least=max(settings.min_count, FEWEST_OCCURRENCES),
        threshold=_COMPOUND_THRESHOLD,
        word_pattern=f"[{UNSPACED['thai']}]",
    )
    return collocations.learn(corpus.executors, corpus.chunk_groups())


def _learn_phrases(corpus: Corpus, settings: Settings) -> str:
    stats = corpus.stats
    collocations = Collocations(
        folder=corpus.folder,
        words=_own_words(corpus),
        tokens=stats.tokens - stats.overlong_tokens - stats.joined_tokens,
        least=max(settings.min_count, FEWEST_OCCURRENCES),
        threshold=settings.phrase_threshold,
    )
    return collocations.learn(corpus.executors, corpus.chunk_groups())


def _rewriting(rules: TokenizerRules, table: str, file: Location) -> Rewriting:
    columns = [ArrayFile(file).strings(name) for name in word_columns(table)]
    return Rewriting.of(rules, {table: pa.concat_arrays(columns)})
