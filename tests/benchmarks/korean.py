"""How often a misspelled Korean word finds its original, with n-grams of syllables and of jamo.

    korean.py FOLDER ...      of Korean help pages and manual pages, such as /usr/share/man/ko

A typo replaces the vowel of one syllable, as a slip to another key does.
"""

import argparse
import gzip
import random
import re
import tempfile
from pathlib import Path

from measuring import train

import sisg_spark

FIRST_SYLLABLE, VOWELS, FINALS = 0xAC00, 21, 28


def korean_lines(folders):
    for file in sorted(file for folder in folders for file in folder.rglob("*") if file.is_file()):
        if file.suffix in (".gz", ".html", ".page"):
            content = (
                gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            )
            text = re.sub(r"<[^>]*>|\\f[A-Z]", "", content.decode(errors="ignore"))
            yield from (line.strip() for line in text.splitlines() if re.search("[가-힣]", line))


def misspelled(word, chance):
    at = chance.randrange(len(word))
    vowel = (ord(word[at]) - FIRST_SYLLABLE) // FINALS % VOWELS
    other = chance.choice([each for each in range(VOWELS) if each != vowel])
    return word[:at] + chr(ord(word[at]) + (other - vowel) * FINALS) + word[at + 1 :]


def main(folders, scratch):
    (scratch / "text").write_text("\n".join(dict.fromkeys(korean_lines(folders))))
    for flags in ([], ["--jamo"]):
        _, manifest = train(
            scratch / "text", scratch / "model", "--dim", 100, "--epochs", 10, *flags
        )
        model, chance = sisg_spark.load(scratch / "model"), random.Random(0)
        words = [word for word in model.words if re.fullmatch("[가-힣]{3,}", word)][:2000]
        pairs = [(typo, word) for word in words if (typo := misspelled(word, chance)) not in model]
        found = [([other for other, _ in model.nearest(typo)], word) for typo, word in pairs]
        shares = {k: sum(word in near[:k] for near, word in found) / len(pairs) for k in (1, 10)}
        print(
            f"{flags or 'syllables'}: {manifest['corpus']['tokens']:,} tokens, {len(pairs)} typos; "
            f"the original is first for {shares[1]:.1%}, among ten for {shares[10]:.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args().folders, Path(temporary))
