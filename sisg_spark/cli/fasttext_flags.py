"""fastText's spellings of the training flags."""

from collections.abc import Sequence

from sisg_spark.errors import UsageError

SPELLINGS = {
    **{
        f"-{name}": f"--{name}" for name in ("input", "output", "dim", "lr", "minn", "maxn", "seed")
    },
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
        elif argument in _ONLY_VALUE:
            if (value := next(remaining, "")) != _ONLY_VALUE[argument]:
                raise UsageError(
                    f"{argument} {value} is not supported, only {argument} {_ONLY_VALUE[argument]}."
                )
        elif argument in _WITHOUT_EFFECT:
            next(remaining, None)
        else:
            ours.append(SPELLINGS.get(argument, argument))
    return ours
