"""The gate: the checks that a model must pass to replace the current version."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sisg_spark.evaluation.recorded_loss import full_training_loss
from sisg_spark.evaluation.scores import Sets
from sisg_spark.installing import require
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.release.drift import Change, Drift, measure_drift
from sisg_spark.release.thresholds import Thresholds
from sisg_spark.text.scripts import KEPT, SEGMENTED

# A script with fewer words, or a smaller share of the vocabulary, comes and goes by chance.
_FEWEST_SCRIPT_WORDS = 3
_LEAST_SCRIPT_SHARE = 0.005
# Two versions with this mean cosine count as having the same vectors. The limit is high because
# an update with a lower cosine may have forgotten most of what its model knew.
_SAME_VECTORS_COSINE = 0.98
# This ends the name of each check for slow decay. The Airflow DAG looks for it.
SINCE_FULL_TRAINING = "since the full training"


class Check(NamedTuple):
    name: str
    passed: bool | None  # None means that it could not be measured, so other checks decide
    finding: str


def apply_gate(
    current: StoredModel, model: StoredModel, sets: Sets, limits: Thresholds
) -> list[Check]:
    """Compare `model` with the current version, and return the result of every check."""
    drift = measure_drift(current, model, sets)
    return [
        *_check_interface(current.manifest, model.manifest),
        _check_vocabulary_size(drift, limits),
        _check_lost_words(drift, limits),
        *_check_scripts(drift, limits),
        *_check_learning(current, model, drift, limits),
        *_check_scores(drift, limits),
        _check_cosine(drift, limits),
    ]


def check_decay(
    full_training: StoredModel, update: StoredModel, sets: Sets, limits: Thresholds
) -> list[Check]:
    """Hold all the updates since a full training together to the limits for one.

    Each may differ little from the one before it, and yet they may add up to a poor model.
    """
    drift = replace(measure_drift(full_training, update, sets), forgotten=None)
    if full_training.has("training") and update.has("training"):
        require("The gate", "numba")
        from sisg_spark.embeddings.starts.forgetting import forgotten_share  # slow to import

        drift = replace(drift, forgotten=forgotten_share(full_training, update))
    checks = [
        _check_forgetting(drift, limits),
        *_check_scores(drift, limits),
        _check_cosine(drift, limits),
    ]
    return [check._replace(name=f"{check.name} {SINCE_FULL_TRAINING}") for check in checks]


def _check_interface(old: Manifest, new: Manifest) -> Iterator[Check]:
    """Refuse changes that would break the programs that read the model."""
    if old.dim != new.dim:
        yield Check("dim", False, f"{old.dim} became {new.dim}")
    if old.subwords.maxn and not new.subwords.maxn:
        yield Check("subwords", False, "there are none, so unseen words would lose their vectors")
    has_same_tokenizer = (
        old.tokenizer.name == new.tokenizer.name
        and old.tokenizer.spell_digits == new.tokenizer.spell_digits
    )
    # An imported file does not say how its text was prepared, so any tokenizer may follow it.
    if not has_same_tokenizer and not old.is_imported:
        yield Check("tokenizer", False, "its rules are not those of the current version")
    had_phrases, has_phrases = (bool(each.settings.get("phrases")) for each in (old, new))
    if had_phrases != has_phrases and not old.is_imported:
        change = "now" if has_phrases else "no longer"
        yield Check("phrases", False, f"words such as new york would {change} be one token")
    for script, decision in old.tokenizer.scripts.items():
        if decision == SEGMENTED and new.tokenizer.scripts.get(script) == KEPT:
            yield Check("segmenting", False, f"raw {script.title()} text would no longer be cut")


def _check_vocabulary_size(drift: Drift, limits: Thresholds) -> Check:
    old_size, new_size = drift.words
    growth = new_size / old_size - 1
    finding = (
        f"{old_size:,} words became {new_size:,} ({growth:+.0%}); "
        f"max-vocabulary-drop is {_show_share(limits.max_vocabulary_drop)}"
    )
    return Check("vocabulary", -growth <= limits.max_vocabulary_drop, finding)


def _check_lost_words(drift: Drift, limits: Thresholds) -> Check:
    lost_share = drift.lost.share_of_tokens
    finding = (
        f"they were {lost_share:.1%} of the tokens; "
        f"max-lost-tokens is {_show_share(limits.max_lost_tokens)}"
    )
    return Check("lost words", lost_share <= limits.max_lost_tokens, finding)


def _check_scripts(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    for script, words in drift.scripts.items():
        old_share = words.old / drift.words.old
        new_share = words.new / drift.words.new
        if words.old < _FEWEST_SCRIPT_WORDS or old_share < _LEAST_SCRIPT_SHARE:
            continue
        # A script that kept its words has not collapsed, however much the other scripts grew.
        kept = max(new_share / old_share, words.new / words.old)
        finding = (
            f"{old_share:.1%} of the words became {new_share:.1%}; "
            f"max-script-drop is {_show_share(limits.max_script_drop)}"
        )
        yield Check(f"{script} script", 1 - kept <= limits.max_script_drop, finding)


def _check_learning(
    current: StoredModel, model: StoredModel, drift: Drift, limits: Thresholds
) -> Iterator[Check]:
    """Judge what the model has learnt by the best evidence there is, and fail if there is none."""
    if model.manifest.settings.get("update"):
        yield _check_forgetting(drift, limits)
        if model.manifest.last_full_training == current.manifest.last_full_training:
            return  # both versions record the loss of the same training
    if drift.loss and drift.baseline:
        yield _check_loss(drift.loss_name, drift.loss, drift.baseline, limits)
        return
    reason = str(drift.why_no_loss)
    own_loss = _pass_on_own_loss(current, model, reason)
    yield own_loss or _check_other_evidence("held-out loss", reason, drift)


def _check_forgetting(drift: Drift, limits: Thresholds) -> Check:
    if drift.forgotten is None:
        reason = "What this update forgot was not measured."
        return _check_other_evidence("forgetting", reason, drift)
    finding = (
        f"the update lost {drift.forgotten:.1%} of what its model knew; "
        f"max-forgetting is {_show_share(limits.max_forgetting)}"
    )
    return Check("forgetting", drift.forgotten <= limits.max_forgetting, finding)


def _check_loss(
    name: str, loss: Change[float], baseline: Change[float], limits: Thresholds
) -> Check:
    """Compare the losses as ratios to their baselines, since a loss depends on the vocabulary."""
    old_ratio = loss.old / baseline.old
    new_ratio = loss.new / baseline.new
    rise = new_ratio / old_ratio - 1
    finding = (
        f"{old_ratio:.3f} of the loss of word counts alone became {new_ratio:.3f} ({rise:+.1%}); "
        f"max-loss-rise is {_show_share(limits.max_loss_rise)}"
    )
    return Check(name, new_ratio <= old_ratio * (1 + limits.max_loss_rise), finding)


def _pass_on_own_loss(current: StoredModel, model: StoredModel, reason: str) -> Check | None:
    """Pass a loss that has no other to be compared with, if it is clearly below its baseline."""
    from sisg_spark.embeddings.kernels.loss import WEAK_GAIN  # Numba is slow to import

    loss = full_training_loss(model)
    if loss is None:
        return None
    is_below_baseline = loss.ratio <= 1 - WEAK_GAIN  # this is false for a NaN too
    if not is_below_baseline:
        return None
    current_loss = full_training_loss(current)
    if current_loss and current_loss.is_held_out and not loss.is_held_out:
        return None  # a loss on the training text looks better than a held-out loss would
    finding = f"{reason} Its own is {loss.ratio:.3f} of that of word counts alone"
    return Check(loss.name, True, finding)


def _check_other_evidence(name: str, reason: str, drift: Drift) -> Check:
    """Skip a check that cannot be measured if something else judges the model, or else fail it."""
    a_set_has_a_score = any(score.old is not None for score in drift.scores.values())
    if a_set_has_a_score:
        return Check(name, None, f"{reason} The sets decide")
    if (drift.aligned_cosine or 0) >= _SAME_VECTORS_COSINE:
        return Check(name, None, f"{reason} Its vectors are nearly the current ones")
    finding = f"{reason} Nothing else shows that it is sound: name a set, as with --similarity"
    return Check(name, False, finding)


def _check_scores(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    for name, score in drift.scores.items():
        if score.old is None:
            yield Check(name, None, "it has too few questions or known words to give a score")
            continue
        yield score_check(name, score.old, score.new or 0, limits)


def score_check(name: str, old: float, new: float, limits: Thresholds) -> Check:
    finding = (
        f"a score of {100 * old:.1f} became {100 * new:.1f}; "
        f"max-score-drop is {limits.max_score_drop:g}"
    )
    return Check(name, 100 * (old - new) <= limits.max_score_drop, finding)


def _check_cosine(drift: Drift, limits: Thresholds) -> Check:
    cosine = drift.aligned_cosine or 0
    finding = f"frequent words keep a cosine of {cosine:.2f}; min-cosine is {limits.min_cosine:g}"
    return Check("drift", cosine >= limits.min_cosine, finding)


def _show_share(limit: float) -> str:
    return f"{limit:g} ({100 * limit:g}%)"
