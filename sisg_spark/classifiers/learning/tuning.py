"""Choosing the n-grams and the rate, by training on a sample and scoring rows that it holds out.

The sample is bounded, and so are the trials: at most four for the n-grams, and three for the rate.
They are compared by their loss, which is far less noisy than their precision.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sisg_spark.classifiers.kernels.sgd import Examples
from sisg_spark.classifiers.learning.calibration import Assessment, Scored, assess
from sisg_spark.classifiers.learning.first_weights import FirstWeights
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.replica import all_examples
from sisg_spark.classifiers.learning.run import Data
from sisg_spark.corpus.labels import FIRST_LABEL
from sisg_spark.ragged import Ragged
from sisg_spark.text.strings import fingerprints
from sisg_spark.training.jobs import Jobs

_SAMPLE_IDS = 2_000_000
_SAMPLE_SCORES = 30_000_000  # examples times labels
_MOST_EPOCHS = 25
_FOLDS = 5  # A small sample is held out fold by fold, and a large one only by its first fold.
_FOLDED_IDS, _FOLDED_SCORES = 500_000, 3_000_000  # in all of a trial's folds
_FEWEST_HELD_OUT = 20
_RATE_STEP = 3


def tune(
    jobs: Jobs, data: Data, recipes: Sequence[Recipe], *, vary_rate: bool
) -> tuple[Recipe, Assessment | None]:
    """Return the best recipe, perhaps at another rate. With too few rows, it is the first."""
    results: dict[Recipe, Assessment] = {}

    def best_with(job: str, trials: Sequence[Recipe]) -> Recipe:
        [assessments] = jobs.together(job, [partial(_trial, data, recipe) for recipe in trials])
        pairs = zip(trials, assessments, strict=True)
        results.update((recipe, assessment) for recipe, assessment in pairs if assessment)
        return min(results, key=lambda recipe: results[recipe].loss, default=recipes[0])

    def at(recipe: Recipe, steps: int) -> Recipe:
        return replace(recipe, lr=float(f"{recipe.lr * _RATE_STEP**steps:.2g}"))

    best = first = best_with("try the n-grams", recipes)
    if vary_rate and results:
        best = best_with("try the rates", [at(first, -1), at(first, 1)])
        if best.lr < first.lr:  # as with noisy labels
            best = best_with("try a lower rate", [at(first, -2)])
    return best, results.get(best)


def _trial(data: Data, recipe: Recipe) -> Assessment | None:
    ids = data.training.read_sentences(data.folder, range(min(data.training.size, _SAMPLE_IDS)))
    starts = all_examples(ids).starts
    labels = len(data.label_shares)
    # Copies of a text must share a fold, or learning texts by heart would seem to pay.
    texts = Ragged(np.append(starts, len(ids)), ids.view(np.uint32)).filter(ids > FIRST_LABEL)
    kept = np.random.default_rng(recipe.seed).permutation(len(starts))[: _SAMPLE_SCORES // labels]
    starts, fold_of = starts[kept], fingerprints(texts)[kept] % _FOLDS
    affordable = min(_FOLDED_IDS // len(ids), _FOLDED_SCORES // (len(starts) * labels))
    folds = min(max(affordable, 1), _FOLDS)

    first_weights = FirstWeights(data, recipe)
    epochs = min(recipe.epochs, _MOST_EPOCHS)
    parts = []
    for fold in range(folds):
        replica = first_weights.replica()
        for epoch in range(epochs):
            decay = 1 - epoch / epochs, 1 - (epoch + 1) / epochs
            examples = Examples(ids, starts[fold_of != fold])
            deque(replica.train(examples, decay, [recipe.seed, epoch]), maxlen=0)
        parts.append(Scored.of(replica, Examples(ids, starts[fold_of == fold]), folds))
    scored = Scored(*map(np.concatenate, zip(*parts, strict=True)))
    if len(scored.scores) < _FEWEST_HELD_OUT or not np.isfinite(scored.scores).all():
        return None
    return assess(scored, recipe.loss)
