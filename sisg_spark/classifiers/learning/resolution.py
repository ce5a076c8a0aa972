"""Choosing every setting of a classifier that the user left open."""

import logging
import math
from dataclasses import replace
from typing import Any

from sisg_spark.classifiers.learning.costs import Costs
from sisg_spark.classifiers.learning.pretrained import Pretrained
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.run import Data
from sisg_spark.classifiers.learning.tuning import tune
from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.errors import UsageError
from sisg_spark.executors import Resources
from sisg_spark.settings import Settings, is_given, recorded
from sisg_spark.simd.rows import padded
from sisg_spark.storage.records import to_json
from sisg_spark.training.jobs import Jobs
from sisg_spark.training.objective import Resolution
from sisg_spark.training.plan import Plan, Round
from sisg_spark.training.planner import CHECKPOINT_SECONDS, Request, check_memory, make_plan

log = logging.getLogger(__name__)
_RATE = 0.5
_WIDEST = 128  # More labels than columns share them.
_EXAMPLES = 300_000  # A small set is repeated until it has given about this many.
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 25
_BUCKETS_A_TOKEN, _FEWEST_BUCKETS = 20, 50_000
# The first is for a set that is too small to choose by.
_NGRAM_CHOICES = (
    {"word_ngrams": 2, "minn": 3, "maxn": 5},
    {"word_ngrams": 1, "minn": 2, "maxn": 4},
    {"word_ngrams": 2, "minn": 0, "maxn": 0},
    {"word_ngrams": 1, "minn": 0, "maxn": 0},
)
_NGRAM_SETTINGS = tuple(_NGRAM_CHOICES[0])


def resolve(
    settings: Settings, pretrained: Pretrained | None, corpus: Corpus, resources: Resources
) -> Resolution:
    stats, values = corpus.stats, recorded(settings)
    automatic: dict[str, str] = {}

    def choose(name: str, value: Any, reason: str = "") -> None:
        if not is_given(settings, name):
            values[name] = value
            automatic[name] = reason

    if stats.rows_with_several_labels:
        choose("loss", "ova", "some rows have several labels")
    else:
        choose("loss", "softmax")
    taken = pretrained.dim if pretrained else 0
    choose("dim", padded(taken + min(len(stats.labels) + 1, _WIDEST)), "that suits the labels")
    if values["dim"] < taken + 2:
        raise UsageError(f"This classifier needs a --dim of {taken + 2} or more. Leave it unset.")
    epochs = min(max(_EXAMPLES // stats.sentences, _FEWEST_EPOCHS), _MOST_EPOCHS)
    choose("epochs", epochs, "that suits the number of rows")
    choose("buckets", min(max(_BUCKETS_A_TOKEN * stats.tokens, _FEWEST_BUCKETS), settings.buckets))
    choose("lr", _RATE)

    recipes = [Recipe.of(values | ngrams, len(stats.labels)) for ngrams in _ngram_choices(settings)]
    request = Request(
        values["epochs"], settings.workers, settings.threads, settings.rounds_per_epoch
    )
    data = Data.of(corpus.folder, corpus.words, corpus.streams, stats, pretrained)
    recipe, assessment = recipes[0], None
    vary_rate = "lr" in automatic
    if len(recipes) > 1 or vary_rate or not data.held_out.size:
        jobs = _jobs_for_trials(recipes[0], corpus, resources)
        log.info("Trying settings on a sample of the rows.")
        recipe, assessment = tune(jobs, data, recipes, vary_rate=vary_rate)
    best = "it did best on rows that were held out" if assessment else ""
    choose("lr", recipe.lr, best)
    for name in _NGRAM_SETTINGS:
        is_shown = len(recipes) > 1 and (recipe.maxn or name != "minn")
        choose(name, getattr(recipe, name), best if is_shown else "")

    costs = costs_of(recipe, corpus.words.size, stats)
    plan = make_plan(request, costs, resources)
    if plan.workers == plan.rounds_per_epoch == 1 and not settings.rounds_per_epoch:
        plan = _with_long_rounds(plan, costs)
    choose("workers", plan.workers)
    choose("rounds_per_epoch", plan.rounds_per_epoch)
    vocabulary = Vocabulary(corpus.words, ngram_parts=[])
    return Resolution(values, automatic, vocabulary, plan, base=to_json(assessment), note="")


def costs_of(recipe: Recipe, words: int, stats: InputStats) -> Costs:
    labels = len(stats.labels)
    return Costs(
        recipe=recipe, tokens=stats.tokens, words=words, sentences=stats.sentences, labels=labels
    )


def _jobs_for_trials(largest: Recipe, corpus: Corpus, resources: Resources) -> Jobs:
    """Run as many trials at once as fit in memory, and refuse the run if not even one does."""
    costs = costs_of(largest, corpus.words.size, corpus.stats)
    one_round = Plan(1, 1, [Round(0, 0.0, 1.0)], costs.shard_rows)
    check_memory(costs, one_round, 1, resources, is_plan_automatic=True)
    fitting = max(resources.memory // costs.worker_bytes(share=1, threads=1), 1)
    return Jobs(corpus.executors, min(fitting, resources.slots) * resources.executors)


def _ngram_choices(settings: Settings) -> list[dict[str, int]]:
    """A user who sets any option of the n-grams gets only those that they asked for."""
    given = {name: getattr(settings, name) for name in _NGRAM_SETTINGS if is_given(settings, name)}
    if not given and settings.buckets:
        return list(_NGRAM_CHOICES)
    maxn = given.get("maxn", settings.maxn if given.get("minn") else 0)
    chosen = {"word_ngrams": 1, "minn": min(settings.minn, maxn), "maxn": maxn} | given
    if chosen["word_ngrams"] > 1 and not settings.buckets:
        raise UsageError("buckets must be above 0 unless word_ngrams is 1.")
    return [chosen]


def _with_long_rounds(plan: Plan, costs: Costs) -> Plan:
    """One worker's round is only a checkpoint, and an epoch may take far less than that does."""
    epochs = max(math.floor(CHECKPOINT_SECONDS / costs.epoch_seconds()), 1)
    rounds = [
        Round(first, 0.0, float(min(epochs, plan.epochs - first)))
        for first in range(0, plan.epochs, epochs)
    ]
    return replace(plan, rounds=rounds)
