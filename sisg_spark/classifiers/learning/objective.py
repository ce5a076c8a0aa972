"""Classification, as the objective that the driver runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sisg_spark.classifiers.learning.calibration import Assessment
from sisg_spark.classifiers.learning.costs import Costs
from sisg_spark.classifiers.learning.pretrained import Pretrained
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.resolution import costs_of, resolve
from sisg_spark.classifiers.learning.run import ClassifierRun, Data
from sisg_spark.classifiers.learning.trainer import ClassifierTrainer
from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import ranked
from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.errors import UsageError
from sisg_spark.executors import Executors, Resources
from sisg_spark.model.format import check_has_vectors
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings, with_defaults
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import from_json
from sisg_spark.text.tokenizers import RULES_VERSION
from sisg_spark.training.checkpoint import Run
from sisg_spark.training.objective import Resolution

# A word that is seen once may be a secret, and its n-grams teach as much as it would.
_DEFAULTS = {"min_count": 2, "max_sentence_length": 10_000}
_INHERITED = ("tokenizer", "spell_digits", "phrases")  # from word vectors


@dataclass(frozen=True)
class Start:
    settings: Settings
    pretrained: Pretrained | None = None
    rules_version: int = RULES_VERSION
    learnt: frozenset[str] = frozenset()

    def known_words(self, executors: Executors, folder: Location) -> None:
        return None


class Classification:
    def start(self, settings: Settings, model: StoredModel | None) -> Start:
        settings = with_defaults(settings, _DEFAULTS)
        if not model:
            return Start(settings)
        check_has_vectors(*model)
        settings = replace(settings, warm_start=model.manifest.version)
        if not model.manifest.is_imported:  # such a file does not say how its text was prepared
            theirs = model.manifest.settings
            inherited = {name: theirs[name] for name in _INHERITED if name in theirs}
            settings = with_defaults(settings, inherited)
        return Start(settings, Pretrained(model))

    def resolve(
        self, settings: Settings, start: Start, corpus: Corpus, resources: Resources
    ) -> Resolution:
        return resolve(settings, start.pretrained, corpus, resources)

    def costs(
        self,
        settings: Mapping[str, Any],
        vocabulary: Vocabulary,
        stats: InputStats,
        *,
        one_thread: bool,
    ) -> Costs:
        return costs_of(Recipe.of(settings, len(stats.labels)), vocabulary.words.size, stats)

    def trainer(
        self, run: Run, work_folder: Location, model: StoredModel | None
    ) -> ClassifierTrainer:
        if run.settings["warm_start"] and not model:
            raise UsageError(
                f"The run started from the vectors at {run.starts_from}, which are no longer there."
            )
        folder = work_folder / run.corpus_folder
        streams = run.training, run.held_out
        pretrained = Pretrained(model) if model else None
        data = Data.of(folder, run.vocabulary.words, streams, run.stats, pretrained)
        return ClassifierTrainer(
            ClassifierRun(
                data=data,
                recipe=Recipe.of(run.settings, len(run.stats.labels)),
                plan=run.plan,
                work_folder=work_folder,
            ),
            label_counts={label: run.stats.labels[label] for label in ranked(run.stats.labels)},
            tuned=from_json(Assessment | None, run.base),
        )
