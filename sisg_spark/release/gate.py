"""Whether a model may follow the current version. conf/gate.toml explains the thresholds."""

from collections.abc import Iterator
from typing import NamedTuple

from sisg_spark.evaluation.scores import Sets
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.release.drift import Drift, measure_drift
from sisg_spark.release.thresholds import Thresholds

_MIN_SCRIPT_WORDS = 3  # and half a percent of the vocabulary; fewer come and go by chance
_MIN_SCRIPT_SHARE = 0.005
_ALIGNED_WITHIN = 0.1  # of the cosine that the best rotation gives


class Check(NamedTuple):
    name: str
    passed: bool | None  # None where it could not be measured, or only warns
    finding: str


def apply_gate(
    current: StoredModel, model: StoredModel, sets: Sets, limits: Thresholds
) -> list[Check]:
    drift = measure_drift(current, model, sets)
    measured = (_vocabulary, _scripts, _loss, _scores, _drift)
    checks = [check for checks_of in measured for check in checks_of(drift, limits)]
    return [*_interface(current.manifest, model.manifest), *checks]


def _interface(old: Manifest, new: Manifest) -> Iterator[Check]:
    """Refuse changes that would break readers."""
    if old.dim != new.dim:
        yield Check("dim", False, f"{old.dim} became {new.dim}")
    if old.subwords.maxn and not new.subwords.maxn:
        yield Check("subwords", False, "there are none, so unseen words would lose their vectors")
    rules = [(each.tokenizer.name, each.tokenizer.spell_digits) for each in (old, new)]
    if rules[0] != rules[1] and not old.is_imported:
        yield Check("tokenizer", False, "its rules are not those of the current version")


def _vocabulary(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    old, new = drift.words
    yield Check(
        "vocabulary",
        1 - new / old <= limits.max_vocabulary_drop,
        f"{old:,} words became {new:,} ({new / old - 1:+.0%}); "
        f"max-vocabulary-drop is {_share(limits.max_vocabulary_drop)}",
    )
    lost = drift.lost.share_of_tokens
    yield Check(
        "lost words",
        lost <= limits.max_lost_tokens,
        f"they were {lost:.1%} of the tokens; max-lost-tokens is {_share(limits.max_lost_tokens)}",
    )


def _scripts(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    for name, (old, new) in drift.scripts.items():
        shares = old / drift.words.old, new / drift.words.new
        if old >= _MIN_SCRIPT_WORDS and shares[0] >= _MIN_SCRIPT_SHARE:
            # A script that kept its words has not collapsed, however much the others grew.
            drop = 1 - max(shares[1] / shares[0], new / old)
            yield Check(
                f"{name} script",
                drop <= limits.max_script_drop,
                f"{shares[0]:.1%} of the words became {shares[1]:.1%}; "
                f"max-script-drop is {_share(limits.max_script_drop)}",
            )


def _loss(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    if not drift.loss:
        yield Check("held-out loss", None, str(drift.why_no_loss))
        return
    old, new = drift.loss
    yield Check(
        "held-out loss",
        new <= old * (1 + limits.max_loss_rise),
        f"{old:.3f} became {new:.3f} ({new / old - 1:+.1%}); "
        f"max-loss-rise is {_share(limits.max_loss_rise)}",
    )


def _scores(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    for name, (old, new) in drift.scores.items():
        if old is None:
            yield Check(name, None, "it has too few questions or known words to give a score")
        else:
            yield Check(
                name,
                100 * (old - (new or 0)) <= limits.max_score_drop,
                f"a score of {100 * old:.1f} became {100 * (new or 0):.1f}; "
                f"max-score-drop is {limits.max_score_drop:g}",
            )


def _drift(drift: Drift, limits: Thresholds) -> Iterator[Check]:
    stored, aligned = drift.stored_cosine or 0, drift.aligned_cosine or 0
    yield Check(
        "drift",
        aligned >= limits.min_cosine,
        f"frequent words keep a cosine of {aligned:.2f}; min-cosine is {limits.min_cosine:g}",
    )
    if "dim" not in drift.settings and not stored >= aligned - _ALIGNED_WITHIN:
        yield Check(
            "alignment",
            False if limits.require_aligned else None,
            f"as stored, their cosine is only {stored:.2f}, so vectors kept from the current "
            "version will not match. Use sisg align first",
        )


def _share(limit: float) -> str:
    return f"{limit:g} ({100 * limit:g}%)"
