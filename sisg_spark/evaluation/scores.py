"""Several evaluation sets together, and one model's scores on them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from sisg_spark.display.tables import TextTable, shown
from sisg_spark.errors import UsageError
from sisg_spark.evaluation import misspellings
from sisg_spark.evaluation.analogies import Analogies, askable, score_analogies
from sisg_spark.evaluation.case import CaseFolding
from sisg_spark.evaluation.label_scores import LabelledSet
from sisg_spark.evaluation.misspellings import Recall, score_misspellings
from sisg_spark.evaluation.similarity import Similarity, score_similarity
from sisg_spark.evaluation.similarity_sets import Pair
from sisg_spark.evaluation.word_sets import Misspelling, Sections
from sisg_spark.storage.records import to_json
from sisg_spark.vectors.vectors import Vectors

ANALOGY_WORDS = 300_000  # as in gensim
_LEAST_KNOWN_SHARE = 0.5  # knowing the words of fewer of a set's rows gets a warning
_GENERATED_TYPOS = "generated typos"


@dataclass(frozen=True)
class Scores:
    """The result on each set, by the set's name."""

    similarity: dict[str, Similarity]
    analogies: dict[str, Analogies]
    misspellings: dict[str, Recall]

    def figures(self, least_asked: int = 0) -> dict[str, float | None]:
        """Return the one or two figures by which models are compared on each set.

        An accuracy on fewer than `least_asked` analogies is None.
        """
        figures = {name: result.spearman for name, result in self.similarity.items()}
        for name, result in self.analogies.items():
            for kind in result.kinds:
                total = result.totals[kind]
                figures[f"{name} {kind}"] = total.accuracy if total.asked >= least_asked else None
        for name, recall in self.misspellings.items():
            figures[f"{name} recall"] = recall.overall
        return figures

    def warnings(self) -> Iterator[str]:
        for name, known_rows, rows in self._coverage():
            if known_rows < _LEAST_KNOWN_SHARE * rows:
                few = f"only {known_rows:,}" if known_rows else "none"
                yield (
                    f"The model knows the words of {few} of the {rows:,} rows of {name}, so the "
                    "score says little. Check language, case (--fold-case), and tags such as -n."
                )

    def to_json(self) -> dict[str, Any]:
        analogies = {name: result.to_json() for name, result in self.analogies.items()}
        return {**to_json(self), "analogies": analogies}

    def tables(self) -> list[TextTable]:
        tables = [self._similarity_table(), *self._analogy_tables(), self._misspellings_table()]
        return [table for table in tables if table.rows]

    def _coverage(self) -> Iterator[tuple[str, int, int]]:
        """Yield each set's name, the rows whose words the model knows, and all of its rows."""
        for name, similarity in self.similarity.items():
            yield name, similarity.pairs - similarity.oov, similarity.pairs
        for name, analogies in self.analogies.items():
            total = analogies.totals["total"]
            yield name, total.asked, total.asked + total.left_out
        for name, recall in self.misspellings.items():
            yield name, recall.asked, recall.asked + recall.left_out

    def _similarity_table(self) -> TextTable:
        rows = []
        for name, result in self.similarity.items():
            interval = " to ".join(map(shown, result.interval or ()))
            rows.append((name, result.spearman, interval, result.pairs, result.oov))
        header = ("similarity", "Spearman x 100", "95% interval", "pairs", "with unseen words")
        return TextTable(header, rows)

    def _analogy_tables(self) -> Iterator[TextTable]:
        for name, result in self.analogies.items():
            sections = [*result.sections.items(), *result.totals.items()]
            rows = [
                (title, section.accuracy, section.asked, section.left_out)
                for title, section in sections
            ]
            yield TextTable((name, "accuracy %", "asked", "left out"), rows)

    def _misspellings_table(self) -> TextTable:
        rows = []
        k = 0
        for name, recall in self.misspellings.items():
            rows.append((name, recall.at_1, recall.at_k, recall.asked, recall.left_out))
            k = recall.k  # which is the same for every set
        header = ("misspellings", "original nearest %", f"in {k} nearest %", "asked", "left out")
        return TextTable(header, rows)


@dataclass(frozen=True)
class Sets:
    """Each set, by its name."""

    similarity: dict[str, list[Pair]] = field(default_factory=dict)
    analogies: dict[str, Sections] = field(default_factory=dict)
    misspellings: dict[str, list[Misspelling]] = field(default_factory=dict)
    labelled: dict[str, LabelledSet] = field(default_factory=dict)  # for a classifier

    def __bool__(self) -> bool:
        return bool(self.similarity or self.analogies or self.misspellings)

    def check_suit(self, model: object, *, is_classifier: bool) -> None:
        """Refuse sets that would be ignored."""
        if is_classifier and self:
            raise UsageError(f"{model} is a classifier, which only --labelled rows can score.")
        if self.labelled and not is_classifier:
            raise UsageError(f"{model} has word vectors, and --labelled is for a classifier.")

    def with_typos_of(self, vectors: Vectors) -> "Sets":
        """Add misspellings of this model's words, unless the user gave some."""
        if self.misspellings:
            return self
        return replace(self, misspellings={_GENERATED_TYPOS: misspellings.generate(vectors)})

    def known_to(self, vectors: Vectors) -> "Sets":
        """Keep only the analogies that this model can be asked, so two models get the same ones."""
        analogies: dict[str, Sections] = {}
        for name, sections in self.analogies.items():
            analogies[name] = {}
            for section, questions in sections.items():
                _, is_askable = askable(vectors, questions, ANALOGY_WORDS)
                analogies[name][section] = list(compress(questions, is_askable))
        return replace(self, analogies=analogies)

    def score(
        self,
        vectors: Vectors,
        *,
        null_oov: bool = False,
        analogy_words: int = ANALOGY_WORDS,
        k: int = 10,
        fold_case: bool = False,
    ) -> Scores:
        sets = self
        folded_positions = None
        if fold_case:
            folding = CaseFolding(vectors)
            sets = self._folded(folding)
            folded_positions = folding.positions
        return Scores(
            similarity={
                name: score_similarity(vectors, pairs, null_oov=null_oov)
                for name, pairs in sets.similarity.items()
            },
            analogies={
                name: score_analogies(vectors, sections, analogy_words, folded_positions)
                for name, sections in sets.analogies.items()
            },
            misspellings={
                name: score_misspellings(vectors, typos, k, null_oov=null_oov)
                for name, typos in sets.misspellings.items()
            },
        )

    def _folded(self, folding: CaseFolding) -> "Sets":
        """Return the sets with each word spelt as the model most often saw it."""
        spell = folding.spelling
        folded = Sets()
        for name, pairs in self.similarity.items():
            folded.similarity[name] = [
                Pair(spell(first), spell(second), score) for first, second, score in pairs
            ]
        for name, sections in self.analogies.items():
            folded.analogies[name] = {}
            for section, questions in sections.items():
                folded.analogies[name][section] = [list(map(spell, words)) for words in questions]
        for name, typos in self.misspellings.items():
            folded.misspellings[name] = [
                Misspelling(spell(typo), spell(original)) for typo, original in typos
            ]
        return folded
