"""Records for the tests of matching, with no JVM."""

import random

import pyarrow as pa

from sisg_spark.matching.records import SEPARATOR
from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.weights import Frequencies, Weights


def packed(rows, *, keyed=False):
    """A row is a text, or a tuple of values. If `keyed`, its first value is its key."""
    records = []
    for row in rows:
        fields = [row] if isinstance(row, str) else [value or "" for value in row]
        records.append(SEPARATOR.join(fields if keyed else ["", *fields]))
    return pa.array(records, pa.binary())


def weights_of(records):
    columns = records[0].as_py().count(SEPARATOR.encode())
    return Weights.of([Frequencies.of([records], columns)], columns)


def similarity_of(model, records, meaning):
    return Similarity(model._vectors, weights_of(records), meaning)


def made_up_word(chance):
    return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(4))


def with_typo(chance, text):
    place = chance.randrange(len(text))
    return text[:place] + chance.choice("abcdefghijklmnopqrstuvwxyz") + text[place + 1 :]


def people(count, copies, seed=0):
    """Return rows of (person, name, street, town). Each copy has a typo of its own."""
    chance = random.Random(seed)
    towns = [made_up_word(chance) for _ in range(5)]
    rows = []
    for person in range(count):
        name = f"{made_up_word(chance)} {made_up_word(chance)}"
        street = f"{made_up_word(chance)} road"
        town = chance.choice(towns)
        rows += [(person, with_typo(chance, name), street, town) for _ in range(copies)]
    return rows
