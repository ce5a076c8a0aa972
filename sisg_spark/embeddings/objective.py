"""Skip-gram and CBOW, as the objective that the driver runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.embeddings.costs import Costs
from sisg_spark.embeddings.resolution import resolve
from sisg_spark.embeddings.run import Base, EmbeddingRun, Resolved
from sisg_spark.embeddings.starts.cold import Cold, FullTraining
from sisg_spark.embeddings.starts.update import Update, Updating
from sisg_spark.embeddings.starts.warm import Warm
from sisg_spark.embeddings.trainer import EmbeddingTrainer
from sisg_spark.executors import Resources
from sisg_spark.model.format import check_has_vectors
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import from_json
from sisg_spark.training.checkpoint import Run
from sisg_spark.training.objective import Resolution


@dataclass(frozen=True)
class Embeddings:
    choose_epochs: bool = False  # by the size of the corpus, as the estimator does

    def start(self, settings: Settings, model: StoredModel | None) -> Cold:
        if not model:
            return Cold(settings)
        check_has_vectors(*model)
        return Update(settings, model) if settings.update else Warm(settings, model)

    def resolve(
        self, settings: Settings, start: Cold, corpus: Corpus, resources: Resources
    ) -> Resolution:
        return resolve(settings, start, corpus, resources, choose_epochs=self.choose_epochs)

    def costs(
        self,
        settings: Mapping[str, Any],
        vocabulary: Vocabulary,
        stats: InputStats,
        *,
        one_thread: bool,
    ) -> Costs:
        return Costs.of(settings, vocabulary, one_thread=one_thread)

    def trainer(
        self, run: Run, work_folder: Location, model: StoredModel | None
    ) -> EmbeddingTrainer:
        base = from_json(Base, run.base) if run.base else None
        for_tasks = EmbeddingRun(
            settings=Resolved.of(run.settings),
            vocabulary=run.vocabulary,
            plan=run.plan,
            training=run.training,
            held_out=run.held_out,
            work_folder=work_folder,
            corpus=work_folder / run.corpus_folder,
            base=base,
            rules=Updating(base) if base and run.settings["update"] else FullTraining(),
        )
        return EmbeddingTrainer(for_tasks, model)
