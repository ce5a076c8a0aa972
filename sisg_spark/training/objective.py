"""The seam between the driver and what a run learns: all that comes before there is a trainer."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.vocabulary import Known, Vocabulary
from sisg_spark.executors import Executors, Resources
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings
from sisg_spark.storage.location import Location
from sisg_spark.training.checkpoint import Run
from sisg_spark.training.costs import Costs
from sisg_spark.training.plan import Plan
from sisg_spark.training.trainer import Trainer


class Start(Protocol):
    """Where a run's first weights come from, and what it takes over from there."""

    settings: Settings  # the user's, with those that are inherited
    rules_version: int  # of the tokenizer
    learnt: frozenset[str]  # digests of the text that must not be learnt again

    def known_words(self, executors: Executors, folder: Location) -> Known | None:
        """Return the words that the vocabulary keeps, whatever the text."""


class Resolution(NamedTuple):
    """Every choice that shapes the model. It is made once, and a resumed run keeps it."""

    settings: dict[str, Any]
    automatic: dict[str, str]
    vocabulary: Vocabulary
    plan: Plan
    base: dict[str, Any] | None
    note: str  # for the plan's last line


OwnStart = TypeVar("OwnStart", bound=Start)


class Objective(Protocol[OwnStart]):
    def start(self, settings: Settings, model: StoredModel | None) -> OwnStart:
        """`model` is the one that the settings name for a warm start or an update."""

    def resolve(
        self, settings: Settings, start: OwnStart, corpus: Corpus, resources: Resources
    ) -> Resolution:
        """Choose all that the user left open."""

    def costs(
        self,
        settings: Mapping[str, Any],
        vocabulary: Vocabulary,
        stats: InputStats,
        *,
        one_thread: bool,
    ) -> Costs:
        """Estimate a run from its resolved settings."""

    def trainer(self, run: Run, work_folder: Location, model: StoredModel | None) -> Trainer:
        """`model` is the one that the run started from, if that is still there."""
