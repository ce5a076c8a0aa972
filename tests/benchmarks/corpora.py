"""Build the corpora that the benchmarks use, one lower-case sentence a line, shuffled.

corpora.py wikipedia OUTPUT --articles FOLDER   plain-text articles in *.txt.bz2, a paragraph a line
corpora.py dictionaries OUTPUT          needs Debian's dict-gcide, dict-wn and dict-foldoc
corpora.py zipf OUTPUT                  2 million made-up words, for --min-count 1
corpora.py prose OUTPUT --nltk FOLDER   needs the NLTK data collection (conda-forge: nltk_data)
corpora.py german OUTPUT                needs Debian's manpages-de, fortunes-de, debian-handbook,
    debian-faq-de, debian-reference-de, gimp-help-de, gnome-user-docs and libreoffice-help-de
"""

import argparse
import bz2
import gzip
import html
import random
import re
from pathlib import Path

import numpy as np

PROSE = {  # novels, news, reviews, speeches and the web: a glob, and what in a file is text
    "abc/*.txt": None,
    "brown_tei/[a-r].xml": r"<p>(.*?)</p>",
    "europarl_raw/english/*": None,
    "framenet_v17/lu/*.xml": r"<text>(.*?)</text>",
    "gutenberg/*.txt": None,
    "inaugural/*.txt": None,
    "movie_reviews/*/*.txt": None,
    "reuters/t*/*": None,
    "state_union/*.txt": None,
    "webtext/*.txt": None,
}


def article_paragraphs(folder):
    for file in sorted(folder.glob("*.txt.bz2")):
        with bz2.open(file, "rt", encoding="utf-8") as paragraphs:
            yield from paragraphs


def dictionary_entries():
    for name in ("gcide", "wn", "foldoc"):
        with gzip.open(f"/usr/share/dictd/{name}.dict.dz") as file:
            text = file.read().decode(errors="replace")
        if name == "gcide":  # its pronunciations and etymologies are not English
            for aside in (r"\\[^\\\n]*\\", r"\[[^\[\]]*\]"):
                text = re.sub(aside, " ", text)
        yield from re.split(r"\n(?=\S)", text)


def prose_sentences(nltk):
    for pattern, element in PROSE.items():
        for file in sorted((nltk / "corpora").glob(pattern)):
            text = file.read_text(errors="replace")
            if element:
                inner = "\n\n".join(re.findall(element, text, re.DOTALL))
                text = html.unescape(re.sub(r"<[^>]*>", " ", inner))
            yield from re.split(r"\n\s*\n|(?<=[.?!])\s*\n", text)


def german_paragraphs(share):
    for file in sorted(share.rglob("*")):
        if not (file.is_file() and re.search(r"[/.]de(-DE)?[/.]", str(file.relative_to(share)))):
            continue
        if file.is_relative_to(share / "man"):
            text = gzip.decompress(file.read_bytes()).decode(errors="replace")
            text = re.sub(r'(?m)^\.\\".*|^\.[BI]R? |\\f(\(..|\[\w*\]|.)|\\\(..|\\[&%:]', "", text)
            paragraphs = re.split(r"(?m)^\..*", text)
        elif file.suffix in (".html", ".page"):
            pieces = re.split(r"</?(?:p|div|li|td|h\d)\b[^>]*>", file.read_text(errors="replace"))
            paragraphs = [html.unescape(re.sub(r"<[^>]*>", "", piece)) for piece in pieces]
        elif "fortunes" in file.parts and not file.suffix:
            paragraphs = file.read_text(errors="replace").split("\n%\n")
        else:
            continue
        # Many pages are only partly translated.
        yield from (p for p in paragraphs if len(re.findall(r"\b(the|of|is|and)\b", p)) < 2)


def zipf_lines(size=2_000_000, draws=10_000_000):
    """Every word once, and then draws by Zipf's law. Rarer words have more syllables."""
    generator, syllables = (
        np.random.default_rng(0),
        [c + v for c in "bdfghklmnprstvwz" for v in "aeiou"],
    )
    words = [
        "".join(syllables[n // 80**place % 80] for place in range(len(f"{n:x}") * 2 // 3 + 1))
        for n in range(size)
    ]
    shares = 1 / np.arange(1, size + 1)
    tokens = np.append(np.arange(size), generator.choice(size, draws, p=shares / shares.sum()))
    return [
        " ".join(words[n] for n in line)
        for line in generator.permutation(tokens).reshape(-1, 50).tolist()
    ]


def lines_of(paragraphs, word="[a-z]+", least=3):
    words = (re.findall(word, paragraph.lower()) for paragraph in paragraphs)
    return [" ".join(line) for line in words if len(line) >= least]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["wikipedia", "dictionaries", "zipf", "prose", "german"])
    parser.add_argument("output", type=Path)
    parser.add_argument("--articles", type=Path)
    parser.add_argument("--nltk", type=Path)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"))
    options = parser.parse_args()
    if options.corpus == "wikipedia":
        lines = lines_of(article_paragraphs(options.articles), r"[^\W_]+", least=5)
    elif options.corpus == "dictionaries":
        lines = lines_of(dictionary_entries())
    elif options.corpus == "zipf":
        lines = zipf_lines()
    elif options.corpus == "german":
        lines = sorted(set(lines_of(german_paragraphs(options.share), "[a-zäöüß]+")))
    else:
        lines = sorted(set(lines_of(prose_sentences(options.nltk))))
    random.Random(0).shuffle(lines)
    options.output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
