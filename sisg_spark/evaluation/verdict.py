"""How good a model is, in plain words, beside a model that knows only how frequent words are."""

from sisg_spark.evaluation.scores import Scores
from sisg_spark.kernels.loss import WEAK_GAIN, baseline_loss
from sisg_spark.lookup.vectors import Vectors
from sisg_spark.model.format import Manifest

_GOOD_GAIN = 0.12


def verdict(manifest: Manifest, vectors: Vectors, scores: Scores) -> list[str]:
    """Return a headline, and the reasons for it."""
    found = _by_loss(manifest, vectors)
    for name, recall in scores.misspellings.items():
        if recall.asked:
            chance = min(recall.k / len(vectors.lexicon.words), 1)
            found.append(
                f"In {name}, {recall.at_k:.0%} of misspelled words have their original among their "
                f"{recall.k} nearest. Chance would give {chance:.1%}."
            )
    return [*found, *scores.warnings()]


def _by_loss(manifest: Manifest, vectors: Vectors) -> list[str]:
    settings, last = manifest.settings, manifest.rounds[-1] if manifest.rounds else {}
    loss = last.get("held_out_loss") or last.get("training_loss")
    if not loss:
        return ["This model has no record of its training, so judge it by its scores."]
    if settings.get("update"):
        return [
            "This model is an update, and its loss is only that of the new text. Go by its scores."
        ]
    baseline = baseline_loss(vectors.counts, settings["frequent_threshold"], settings["negatives"])
    gain, headline = 1 - loss / baseline, "The model has learnt which words go together."
    if gain < WEAK_GAIN:
        headline = "The model has learnt next to nothing. Add text, or train for more epochs."
    elif gain < _GOOD_GAIN:
        headline = "The model has learnt a little. More text or more epochs would help."
    text = "text that it never saw" if last["held_out_loss"] else "its own text, which flatters it"
    return [
        headline,
        f"Its loss is {loss:.2f} on {text}. Word counts alone give {baseline:.2f}.",
    ]
