"""The figures that Bojanowski et al. (2017) publish, for the sets that they used.

A set is known by its words, since names and layouts vary, and some look-alikes are other sets.
"""

import hashlib
from collections.abc import Iterable, Sequence

from sisg_spark.display.tables import TextTable
from sisg_spark.evaluation.scores import Scores, Sets

_SIMILARITY = {  # Spearman x 100 of sg, cbow, sisg- and sisg
    "2a6f44d19d17": ("AR WS353", 51, 52, 54, 55),
    "b7fc2fed9ef2": ("DE Gur350", 61, 62, 64, 70),
    "29629fd413d1": ("DE Gur65", 78, 78, 81, 81),
    "4005a301e836": ("DE ZG222", 35, 38, 41, 44),
    "b50ba14c3060": ("EN RW", 43, 43, 46, 47),
    "1d030a52c074": ("EN WS353", 72, 73, 71, 71),
    "d8857c97d84b": ("ES WS353", 57, 58, 58, 59),
    "39b9fbfb14f7": ("FR RG65", 70, 69, 75, 75),
    "be78c1836ea9": ("RO WS353", 48, 52, 51, 54),
    "988556141a9d": ("RU HJ", 59, 60, 60, 66),
}
_ANALOGIES = {  # accuracy of sg, cbow and sisg
    "5476f64a4af5": ("CS", {"semantic": (25.7, 27.6, 27.5), "syntactic": (52.8, 55.0, 77.8)}),
    "f5222ae33cdd": ("DE", {"semantic": (66.5, 66.8, 62.3), "syntactic": (44.5, 45.0, 56.4)}),
    "697e7cff4097": ("EN", {"semantic": (78.5, 78.2, 77.8), "syntactic": (70.1, 69.9, 74.9)}),
    "f514172ecc62": ("IT", {"semantic": (52.3, 54.7, 52.3), "syntactic": (51.5, 51.8, 62.7)}),
}
_METHODS = (
    "Luong et al. 2013",
    "Qiu et al. 2014",
    "Soricut and Och 2015",
    "sisg on their corpus",
    "Botha and Blunsom 2014",
    "sisg on that smaller corpus",
)
_MORPHOLOGICAL = {  # the paper's Table 3
    "DE Gur350": (None, None, 64, 73, 56, 66),
    "DE ZG222": (None, None, 22, 43, 25, 34),
    "EN WS353": (64, 65, 71, 73, 39, 54),
    "EN RW": (34, 33, 42, 48, 30, 41),
    "ES WS353": (None, None, 47, 54, 28, 49),
    "FR RG65": (None, None, 67, 69, 45, 52),
}


def beside_the_paper(sets: Sets, scores: Scores) -> tuple[TextTable, TextTable]:
    """Return these scores beside the paper's models, and beside the morphological methods."""
    models: list[tuple[object, ...]] = []
    methods = []
    for name, pairs in sets.similarity.items():
        if published := _SIMILARITY.get(digest(pair[:2] for pair in pairs)):
            ours = published[0], scores.similarity[name].spearman
            models.append((*ours, *published[1:]))
            if published[0] in _MORPHOLOGICAL:
                methods.append((*ours, *_MORPHOLOGICAL[published[0]]))
    for name, sections in sets.analogies.items():
        questions = (question for section in sections.values() for question in section)
        language, kinds = _ANALOGIES.get(digest(questions), ("", {}))
        for kind, figures in kinds.items():
            sg, cbow, sisg = map(str, figures)
            accuracy = scores.analogies[name].totals[kind].accuracy
            models.append((f"{language} {kind} analogies", accuracy, sg, cbow, None, sisg))
    return (
        TextTable(("set", "this model", "sg", "cbow", "sisg-", "sisg"), models),
        TextTable(("set", "this model", *_METHODS), methods),
    )


def digest(rows: Iterable[Sequence[str]]) -> str:
    text = "\n".join(sorted({" ".join(row).casefold() for row in rows}))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
