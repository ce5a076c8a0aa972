"""fastText's spellings of the training flags."""

from collections.abc import Sequence

from sisg_spark.errors import UsageError
from sisg_spark.text.inline_labels import LABEL_PREFIX

SPELLINGS = {
    "-input": "--input",
    "-output": "--output",
    "-dim": "--dim",
    "-lr": "--lr",
    "-minn": "--minn",
    "-maxn": "--maxn",
    "-seed": "--seed",
    "-minCount": "--min-count",
    "-ws": "--window",
    "-epoch": "--epochs",
    "-neg": "--negatives",
    "-t": "--frequent-threshold",
    "-bucket": "--buckets",
    "-thread": "--threads",
    "-model": "--algorithm",
    "-wordNgrams": "--word-ngrams",
    "-loss": "--loss",
    "-pretrainedVectors": "--warm-start",
}
# fastText names the algorithm by a command, as in `fasttext skipgram -input ...`.
_COMMANDS = {
    "skipgram": ["--algorithm", "skipgram"],
    "cbow": ["--algorithm", "cbow"],
    "supervised": ["--supervised"],
}
# These flags have no counterpart, and are skipped with their values.
_IGNORED = {"-verbose", "-lrUpdateRate"}
_IGNORED_BY_CLASSIFIERS = {"-ws", "-neg", "-t"}
# These flags are accepted with one value only.
_SUPPORTED_VALUES = {"-label": LABEL_PREFIX}
_SUPPORTED_BY_VECTORS = {"-loss": "ns", "-wordNgrams": "1"}
# fastText's hs and ns are quicker approximations of these two.
_LOSSES = {"hs": "softmax", "ns": "ova", "one-vs-all": "ova"}


def translate(arguments: Sequence[str]) -> list[str]:
    """Return the arguments of `sisg train` in our own spelling."""
    translated = []
    remaining = iter(arguments)
    if arguments and arguments[0] in _COMMANDS:
        translated += _COMMANDS[next(remaining)]
    flags = {argument.partition("=")[0] for argument in (*translated, *arguments)}
    is_classifier = bool(flags & {"--supervised", "--label"})
    ignored = _IGNORED | (_IGNORED_BY_CLASSIFIERS if is_classifier else set())
    only_values = _SUPPORTED_VALUES | ({} if is_classifier else _SUPPORTED_BY_VECTORS)

    for argument in remaining:
        if argument in only_values:
            supported = only_values[argument]
            value = next(remaining, "")
            if value != supported:
                raise UsageError(
                    f"{argument} {value} is not supported, only {argument} {supported}."
                )
        elif argument in ignored:
            next(remaining, None)
        elif argument == "-loss":
            loss = next(remaining, "")
            translated += ["--loss", _LOSSES.get(loss, loss)]
        else:
            translated.append(SPELLINGS.get(argument, argument))
    return translated
