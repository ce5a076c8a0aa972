"""What tells a rare word from a misspelling: its letters, and how words are formed."""

import numpy as np
import pytest

from sisg_spark.spelling.formation import Formation
from sisg_spark.spelling.letters import LetterModel
from sisg_spark.spelling.written import Orthography, Span

STEMS = ["walk", "talk", "look", "work", "kick", "pick"]


def test_the_letters_of_a_vocabulary_of_one_word():
    # Each of the five orders has seen the right letter once, and passes 0.9 on to the one below.
    # The first order has seen two letters: "a", and the word's end.
    first_order = 0.1 / 2 + 0.9 / 100
    each_letter = 1 - 0.9**4 * (1 - first_order)
    [found] = LetterModel(["a"]).log_probabilities(["a"])
    assert found == pytest.approx(2 * np.log(each_letter))


def test_a_word_like_the_others_is_likelier():
    model = LetterModel([stem + "ing" for stem in STEMS] + ["lick"])
    right, misspelt = model.log_probabilities(["licking", "lickign"])
    assert right > misspelt + 5


def test_endings_prefixes_and_compounds_are_learnt():
    words = [form for stem in STEMS for form in (stem, stem + "ed", "re" + stem, stem + "shop")]
    formation = Formation(dict.fromkeys([*words, "shop", "book"], 1) | {"cook": 100})
    for word in ("booked", "rebook", "bookshop"):
        assert formation.chance(word) > 0.1
    for word in ("bookde", "erbook", "shopx"):
        assert formation.chance(word) == 0
    assert formation.chance("cooked") == pytest.approx(formation.chance("booked") / 10)


def test_turkish_keeps_its_two_letters_i():
    turkish = Orthography(is_turkish=True)
    assert turkish.spelling("IŞIKİ") == "\u0131ş\u0131ki"
    assert turkish.rewritten("(İstanbl)", [(Span(1, 8), "istanbul")]) == "(İstanbul)"
