"""Word formation, learnt from a vocabulary: endings, prefixes, suffixes and compounds.

Most right words that a model has not seen are made from ones that it has, such as the plural of a
rare noun. They are an edit or two from those words, and so look like misspellings of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, permutations

_SAMPLE = 50_000  # The rules are learnt from this many of the most frequent words.
_SHORTEST_BASE = 4  # Shorter words are a part of others by chance.
_SHORTEST_STEM = 3
_LONGEST_ENDING = 5
_LEAST_EXAMPLES = 4  # of one ending that replaces another
_LEAST_SHARE = 0.003  # of the words with the first ending that also take the second
_SMOOTHING = 0.3  # A word that is in no compound counts as being in this many.


class Formation:
    def __init__(self, counts: Mapping[str, float]) -> None:
        """`counts` has the most frequent word first, and is 1 for the rarest that a model keeps."""
        self._counts = counts
        sample = list(islice(counts, _SAMPLE))
        self._sample_size = len(sample)
        self._replaced_endings = _ending_rules(sample)

        self._prefixes: Counter[str] = Counter()  # what stands before a known word, and how often
        self._suffixes: Counter[str] = Counter()
        self._compounds = 1
        for word in sample:
            for head, tail in cuts(word):
                head_is_base = self._is_base(head)
                tail_is_base = self._is_base(tail)
                if tail_is_base:
                    self._prefixes[head] += 1
                if head_is_base:
                    self._suffixes[tail] += 1
                self._compounds += head_is_base and tail_is_base

    def chance(self, word: str) -> float:
        """Return about how likely the vocabulary's rules are to make this unknown word."""
        return sum(sum(self._derivations(head, tail)) for head, tail in cuts(word))

    def _derivations(self, head: str, tail: str) -> Iterator[float]:
        if len(head) >= _SHORTEST_STEM:
            for ending, share in self._replaced_endings.get(tail, ()):
                if head + ending in self._counts:
                    yield share * self._unseen(head + ending)

        head_is_base = self._is_base(head)
        tail_is_base = self._is_base(tail)
        if tail_is_base and self._prefixes[head] > 1:
            yield self._prefixes[head] / self._sample_size * self._unseen(tail)
        if head_is_base and self._suffixes[tail] > 1:
            yield self._suffixes[tail] / self._sample_size * self._unseen(head)
        if head_is_base and tail_is_base:
            pairs = (self._prefixes[head] + _SMOOTHING) * (self._suffixes[tail] + _SMOOTHING)
            yield pairs / self._compounds

    def _is_base(self, part: str) -> bool:
        return len(part) >= _SHORTEST_BASE and part in self._counts

    def _unseen(self, base: str) -> float:
        """The more frequent a word is, the less likely one of its real forms is to be unknown."""
        return float(self._counts[base] ** -0.5)


def cuts(word: str) -> Iterator[tuple[str, str]]:
    """Yield each way to cut a word in two."""
    return ((word[:cut], word[cut:]) for cut in range(1, len(word)))


def _ending_rules(words: list[str]) -> dict[str, list[tuple[str, float]]]:
    """For each ending, list those that it replaces, with the share of their words that take it.

    Both endings begin with the stem's last letter. So "ks" replaces "k", but "ys" seldom "y".
    """
    endings_by_stem = defaultdict(list)
    totals: Counter[str] = Counter()
    for word in words:
        for cut in range(max(_SHORTEST_STEM, len(word) - _LONGEST_ENDING), len(word)):
            endings_by_stem[word[: cut + 1]].append(word[cut:])
            totals[word[cut:]] += 1

    examples: Counter[tuple[str, str]] = Counter()
    for endings in endings_by_stem.values():
        common = [ending for ending in endings if totals[ending] >= _LEAST_EXAMPLES]
        # Endings with the same second letter are counted with a longer stem.
        examples.update((old, new) for old, new in permutations(common, 2) if old[:2] != new[:2])

    rules = defaultdict(list)
    for (old, new), count in examples.items():
        share = count / totals[old]
        if count >= _LEAST_EXAMPLES and share > _LEAST_SHARE:
            rules[new].append((old, share))
    return rules
