"""How many real misspellings `correct` mends, and how many words of clean text it changes.

    spelling.py MODEL PROSE [CLEAN ...] [--half dev|test]

The files have a text on each line, and should be new to the model. Misspellings are also put into
the lines of PROSE. It needs codespell and symspellpy. `dev` is for tuning: every other misspelling,
and the first half of each file.
"""

import argparse
import random
import re
import time
from collections import defaultdict
from difflib import SequenceMatcher
from importlib import resources
from pathlib import Path

from symspellpy import SymSpell, Verbosity

import sisg_spark

MOST_LINES = 8000
SENTENCE_WORDS = 20


def half_of(path, half):
    lines = [line for line in path.read_text().split("\n") if line.strip()]
    middle = len(lines) // 2
    lines = lines[middle:] if half == "test" else lines[:middle]
    return lines[:: max(len(lines) // MOST_LINES, 1)]


def misspellings(known, half):
    listed = (resources.files("codespell_lib") / "data/dictionary.txt").read_text().splitlines()
    pairs = [line.split("->") for line in listed]
    pairs = [(typo, word) for typo, word in pairs if word in known and typo not in known]
    return [(typo, word) for typo, word in pairs if typo.isalpha()][half == "test" :: 2]


def with_misspellings(lines, pairs):
    """Misspell a word near the start of each line. A case is (wrong words, right words, place)."""
    chance = random.Random(0)
    typos_of = defaultdict(list)
    for typo, word in pairs:
        typos_of[word].append(typo)
    cases = []
    for line in lines:
        words = line.split()[:SENTENCE_WORDS]
        if places := [place for place, word in enumerate(words) if word in typos_of]:
            place = chance.choice(places)
            wrong = [*words[:place], chance.choice(typos_of[words[place]]), *words[place + 1 :]]
            cases.append((wrong, words, place))
    return cases


def run_together(lines, known):
    chance = random.Random(0)
    cases = []
    for line in lines:
        words = line.split()[:SENTENCE_WORDS]
        places = [
            place
            for place in range(len(words) - 1)
            if {*words[place : place + 2]} <= known and words[place] + words[place + 1] not in known
        ]
        if places:
            place = chance.choice(places)
            joined = words[place] + words[place + 1]
            cases.append(([*words[:place], joined, *words[place + 2 :]], words, place))
    return cases


def share_mended(correct, cases):
    """A case is mended if the words that were wrong are right, whatever became of the others."""
    corrected = correct([" ".join(wrong) for wrong, _, _ in cases])
    mended = 0
    for text, (wrong, right, place) in zip(corrected, cases, strict=True):
        wanted = " ".join(right[place : place + 1 + len(right) - len(wrong)])
        mended += f" {text} ".count(f" {wanted} ") > f" {' '.join(wrong)} ".count(f" {wanted} ")
    return f"{100 * mended / len(cases):.1f}% of {len(cases):,}"


def changes(lines, corrected):
    """Return the words that were changed, each with what took its place."""
    found = []
    for before, after in zip(lines, corrected, strict=True):
        if before != after:
            old, new = before.split(), after.split()
            for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
                if kind != "equal":
                    found += [(word, " ".join(new[k:m])) for word in old[i:j]]
    return found


def by_distance(model):
    """The plain tool: the nearest word within two edits, and of those the most frequent."""
    speller = SymSpell(max_dictionary_edit_distance=2)
    for word, count in zip(model.words, model.counts.tolist(), strict=True):
        speller.create_dictionary_entry(word, count)

    def word(found):
        best = speller.lookup(found[0].lower(), Verbosity.TOP, include_unknown=True)[0]
        return best.term if best.distance in (1, 2) else found[0]

    return lambda texts: [re.sub(r"[^\W\d_]{3,}", word, text) for text in texts]


def score(correct, model, options):
    known = set(model.words)
    pairs = misspellings(known, options.half)
    prose = half_of(options.prose, options.half)
    correct(["a warm-up"])

    started = time.process_time()
    alone = share_mended(correct, [([typo], [word], 0) for typo, word in pairs])
    print(f"alone: {alone}, at {len(pairs) / (time.process_time() - started):,.0f} a second")
    print("in sentences:", share_mended(correct, with_misspellings(prose, pairs)))
    print("run together:", share_mended(correct, run_together(prose, known)))

    for path in [options.prose, *options.clean]:
        lines = half_of(path, options.half)
        words = sum(len(line.split()) for line in lines)
        started = time.process_time()
        corrected = correct(lines)
        rate = words / (time.process_time() - started)
        changed = changes(lines, corrected)
        print(
            f"{path.name}: {1000 * len(changed) / words:.2f} changes in 1,000 of {words:,} words, "
            f"at {rate:,.0f} words a second"
        )
        for old, new in random.Random(0).sample(changed, min(options.show, len(changed))):
            print(f"    {old} -> {new}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("prose", type=Path)
    parser.add_argument("clean", type=Path, nargs="*")
    parser.add_argument("--half", choices=("dev", "test"), default="dev")
    parser.add_argument("--plain", action="store_true", help="score SymSpell instead")
    parser.add_argument("--show", type=int, default=0, help="list this many changes of each file")
    arguments = parser.parse_args()
    loaded = sisg_spark.load(arguments.model)
    score(by_distance(loaded) if arguments.plain else loaded.correct, loaded, arguments)
