"""fastText's spellings of the training flags."""

from collections.abc import Sequence

from sisg_spark.errors import UsageError

_SAME_NAME = ("input", "output", "dim", "lr", "minn", "maxn", "seed")
SPELLINGS = {
    **{f"-{name}": f"--{name}" for name in _SAME_NAME},
    "-minCount": "--min-count",
    "-ws": "--window",
    "-epoch": "--epochs",
    "-neg": "--negatives",
    "-t": "--frequent-threshold",
    "-bucket": "--buckets",
    "-thread": "--threads",
    "-model": "--algorithm",
}
_WITHOUT_EFFECT = {"-verbose", "-lrUpdateRate"}
_ONLY_VALUE = {"-loss": "ns", "-wordNgrams": "1"}


def translate(arguments: Sequence[str]) -> list[str]:
    """Return the arguments of `sisg train` in our own spelling."""
    ours, remaining = [], iter(arguments)
    for position, argument in enumerate(remaining):
        if position == 0 and argument in ("skipgram", "cbow"):  # fastText's commands
            ours += ["--algorithm", argument]
        elif only := _ONLY_VALUE.get(argument):
            if (value := next(remaining, "")) != only:
                raise UsageError(f"{argument} {value} is not supported, only {argument} {only}.")
        elif argument in _WITHOUT_EFFECT:
            next(remaining, None)
        else:
            ours.append(SPELLINGS.get(argument, argument))
    return ours
