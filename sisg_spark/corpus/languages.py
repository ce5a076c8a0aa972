"""Choosing the tokenizer's rules to suit the corpus: which scripts to segment, and Turkish casing.

The text is read with the usual rules, and again only if it then turns out to need others.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.signs import ScriptSigns
from sisg_spark.text.casing import DOTLESS, DOTTED
from sisg_spark.text.scripts import KEPT, LEAST_SHARE, SEGMENTED, UNSPACED
from sisg_spark.text.tokenizers import TokenizerRules

log = logging.getLogger(__name__)
_MOSTLY_TURKISH = 0.15  # of the tokens. About a third of Turkish words have a letter of its own.


def read_suitably(
    read: Callable[[TokenizerRules], InputStats],
    discard: Callable[[InputStats], None],
    rules: TokenizerRules,
    updated: TokenizerRules | None = None,
) -> tuple[InputStats, TokenizerRules]:
    """Return what was read, and the rules for the model. `updated` has those of an update's model.

    An update decides only for the scripts that its model has not met.
    """
    if not rules.follow_the_corpus:
        return read(rules), rules
    is_update = bool(updated and updated.follow_the_corpus)
    if updated and is_update:
        needs_its_icu = SEGMENTED in updated.scripts.values()
        rules = updated if needs_its_icu else replace(updated, icu=rules.icu)

    stats = read(_insisting(rules))
    chosen = replace(rules, scripts=_decisions(stats) | rules.scripts)
    if not is_update:
        chosen = replace(chosen, capital_i=_capital_i(stats))
    if _insisting(chosen) != _insisting(rules):
        log.info(f"Reading the input again, as {_reason(rules, chosen)}.")
        discard(stats)
        stats = read(_insisting(chosen))
    return stats, chosen


def _insisting(rules: TokenizerRules) -> TokenizerRules:
    """Return rules that give the same tokens, but let no task segment with another ICU."""
    return replace(rules, scripts=dict.fromkeys(UNSPACED, SEGMENTED) | rules.scripts)


def _decisions(stats: InputStats) -> dict[str, str]:
    return {
        script: KEPT if _is_segmented(signs) else SEGMENTED
        for script, signs in sorted(stats.signs.scripts.items())
        if signs.tokens >= LEAST_SHARE * stats.tokens
    }


def _is_segmented(signs: ScriptSigns) -> bool:
    """Whether the text itself has marked more of the boundaries between words than ICU added."""
    return signs.spaces > signs.tokens - signs.pieces


def _capital_i(stats: InputStats) -> str | None:
    share = stats.signs.turkish_pieces / max(stats.tokens, 1)
    if share < LEAST_SHARE:
        return None
    return DOTLESS if share >= _MOSTLY_TURKISH else DOTTED


def _reason(before: TokenizerRules, after: TokenizerRules) -> str:
    reasons = [
        f"its {script.title()} text is segmented already"
        for script, decision in after.scripts.items()
        if decision == KEPT and script not in before.scripts
    ]
    if after.capital_i != before.capital_i:
        reasons.append("it has Turkish, which has two kinds of i")
    return " and ".join(reasons)
