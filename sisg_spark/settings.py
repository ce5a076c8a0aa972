"""Every setting of a training run, declared once. Flags, TOML keys and docs derive from it."""

import codecs
import difflib
import math
import numbers
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar

from sisg_spark.errors import UsageError


@dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes."""

    group: str
    kind: type  # int, float, bool, str, or tuple for a text that may repeat
    help: str
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()
    unset: str | None = None  # the word for None, where None is allowed
    none_is_a_choice: bool = False  # Otherwise None asks the run to choose.
    default: Any = None

    def checked(self, name: str, value: Any) -> Any:
        """Return `value` in its plain type, or refuse it by `name`."""
        if self.unset and (value is None or (self.kind is not str and value == self.unset)):
            return None
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if self.kind is tuple and isinstance(value, str):
            value = [value]
        if not self._allows(value):
            raise UsageError(f"{name} must be {self.describe()}, not {value!r}.")
        return self.kind(value)

    def describe(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.kind in (int, float):
            number = "a whole number" if self.kind is int else "a number"
            bounds = f"from {self.least:,} to {self.most:,}" if self.most else f"from {self.least}"
            return f"{number} {bounds}"
        return {bool: "true or false", str: "text", tuple: "text or a list of texts"}[self.kind]

    def _allows(self, value: Any) -> bool:
        if self.kind in (int, float):
            family = numbers.Integral if self.kind is int else numbers.Real
            is_number = isinstance(value, family) and not isinstance(value, bool)
            return is_number and self.least <= value <= (self.most or math.inf)
        if self.kind is tuple:
            return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        return isinstance(value, self.kind) and (not self.choices or value in self.choices)


def setting(default: Any, group: str, kind: type, help: str, *bounds: float, **more: Any) -> Any:
    """Declare a dataclass's field together with its rule."""
    rule = Rule(group, kind, help, *bounds, **{"default": default, **more})  # type: ignore[arg-type]
    return field(default=default, metadata={"rule": rule})


def rules_of(settings: Any) -> dict[str, Rule]:
    return {item.name: item.metadata["rule"] for item in fields(settings) if item.metadata}


Class = TypeVar("Class", bound=type)


def _noting_given(kind: Class) -> Class:
    """Keep the names of the arguments, which tell a default from the same value given."""
    initialise = kind.__init__  # type: ignore[misc]

    @wraps(initialise)
    def noting(self: Any, **values: Any) -> None:
        initialise(self, **{"_given": tuple(values)} | values)

    kind.__init__ = noting  # type: ignore[misc]
    return kind


def _optional(group: str, kind: type, help: str, *bounds: float) -> Any:
    """Declare a setting that a run can do without."""
    return setting(None, group, kind, help, *bounds, unset="none", none_is_a_choice=True)


MODEL, CLASSIFIER, WORKERS, INPUT, RUN = "model", "classifier", "workers", "input", "run"
# A classifier has none of these settings.
ONLY_FOR_VECTORS = (
    "algorithm",
    "window",
    "negatives",
    "frequent_threshold",
    "script_ngrams",
    "jamo",
    "centre",
    "whiten",
    "optimizer",
    "update",
    "merge",
    "negative_reuse",
)


@_noting_given
@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train, as the user said it. The defaults are the paper's; see docs/settings.md."""

    # fmt: off
    algorithm: str = setting("skipgram", MODEL, str,
        "Predict the context from a word, or a word from its context.",
        choices=("skipgram", "cbow"))
    dim: int = setting(300, MODEL, int, "Length of a vector.", 1, 4096)
    window: int = setting(5, MODEL, int, "Most context words on each side.", 1, 1000)
    negatives: int = setting(5, MODEL, int, "Negative examples for each positive one.", 1, 1000)
    epochs: int = setting(5, MODEL, int, "Passes over the corpus.", 1, 10_000)
    lr: float = setting(0.05, MODEL, float,
        "Learning rate at the start; it falls linearly to zero. A short run takes 0.1.", 1e-9, 1000)
    min_count: int = setting(5, MODEL, int, "Leave out words seen less often than this.", 1)
    max_vocab: int | None = _optional(MODEL, int,
        "Keep only this many of the most frequent words.", 1)
    frequent_threshold: float = setting(1e-4, MODEL, float,
        "Subsample words whose share of the corpus is above this; 0 keeps all. "
        "A small vocabulary raises the default.", 0, 1)
    minn: int = setting(3, MODEL, int, "Shortest character n-gram.", 0, 64)
    maxn: int = setting(6, MODEL, int, "Longest character n-gram; 0 turns subwords off.", 0, 64)
    buckets: int = setting(2_000_000, MODEL, int,
        "Hash buckets for n-grams. Only those that the vocabulary reaches take memory.",
        0, 1_000_000_000)
    tokenizer: str = setting("words", MODEL, str,
        "Normalise text and drop punctuation, or only split it on white space (fasttext: ASCII).",
        choices=("words", "whitespace", "fasttext"))
    phrases: bool = setting(False, MODEL, bool,
        "Learn phrases of two or three words, such as new_york, and make each one token.")
    phrase_threshold: float = setting(0.5, MODEL, float,
        "The normalised PMI that a phrase must exceed. A lower one gives more phrases.", 0, 1)
    script_ngrams: bool | None = setting(None, MODEL, bool,
        "Give Han words n-grams of 1 to 3, and Thai 2 to 4. fastText cannot load such a model.",
        unset="on if the text has such words, unless minn or maxn is given")
    jamo: bool = setting(False, MODEL, bool,
        "Take Korean n-grams over letters, not syllables. fastText cannot load such a model.")
    spell_digits: bool = setting(False, MODEL, bool,
        "Spell digits out in English, as the paper does: 42 becomes four two.")
    max_sentence_length: int = setting(1000, MODEL, int,
        "A line of more tokens is trained in pieces of this length.", 2, 10_000)
    centre: bool | None = setting(None, MODEL, bool,
        "Subtract the offset that all vectors share, which sharpens cosines.",
        unset="on, but for CBOW with no subwords")
    whiten: bool | None = setting(None, MODEL, bool,
        "Shrink the directions in which words vary most, which sharpens cosines.",
        unset="on, except for a warm start or a tiny vocabulary")
    optimizer: str = setting("tuned", MODEL, str,
        "Start from wide weights and give rare words a higher rate, or do as the paper does.",
        choices=("tuned", "paper"))
    seed: int = setting(0, MODEL, int,
        "Seed of every random choice. With one thread a worker, a run repeats exactly.",
        0, 2**63 - 1)
    warm_start: str | None = _optional(MODEL, str,
        "A model or root whose weights to start from.")
    update: str | None = _optional(MODEL, str,
        "A model or root to go on from with only the new text. Its words and settings are kept.")

    label: str | None = _optional(CLASSIFIER, str,
        "Train a classifier: this column has each row's label, or an array of labels.")
    supervised: bool = setting(False, CLASSIFIER, bool,
        "Train a classifier on text in fastText's format, with a __label__ before each label.")
    word_ngrams: int | None = setting(None, CLASSIFIER, int,
        "Longest run of words that a classifier takes as a feature.", 1, 64, unset="auto")
    loss: str | None = setting(None, CLASSIFIER, str,
        "Whether a classifier's labels share one probability, or each has its own (one-vs-all).",
        choices=("softmax", "ova"), unset="ova if any row has several labels")

    workers: int | None = setting(None, WORKERS, int,
        "Replicas that train in parallel. Any number runs on any number of cores.",
        1, 4096, unset="auto")
    threads: int | None = setting(None, WORKERS, int,
        "Hogwild threads in each worker.", 1, 1024, unset="auto")
    rounds_per_epoch: int | None = setting(None, WORKERS, int,
        "How often in an epoch the replicas are merged and saved.", 1, 1024, unset="auto")
    merge: str = setting("curvature", WORKERS, str,
        "How the workers' deltas are combined. A plain mean loses quality.",
        choices=("curvature", "mean"))
    negative_reuse: int | None = setting(None, WORKERS, int,
        "How many words share each draw of negatives. The paper has 1; more speeds skip-gram up.",
        1, 64, unset="auto")

    table: str | None = _optional(INPUT, str,
        "A catalog table to read, instead of files.")
    format: str | None = setting(None, INPUT, str,
        "The format of the input files, such as text, csv, jsonl or parquet.", unset="by extension")
    column: tuple[str, ...] = setting((), INPUT, tuple,
        "A column of text or of tokens. May be given many times; optional if there is only one.")
    header: bool | None = setting(None, INPUT, bool,
        "Whether a CSV starts with the names of its columns.", unset="by its first rows")
    delimiter: str | None = setting(None, INPUT, str,
        "The character between a CSV's cells; \\t is a tab.", unset="by its first rows")
    where: str | None = _optional(INPUT, str, "A SQL condition on the rows.")
    sample: float = setting(1.0, INPUT, float, "The fraction of the texts to use.", 1e-12, 1)
    encoding: str = setting("utf-8", INPUT, str,
        "Encoding of files that have no byte-order mark, and of binary columns.")

    work_dir: str | None = setting(None, RUN, str,
        "Folder for the encoded corpus and the rounds. Every executor must reach it.",
        unset="beside the output")
    overwrite: bool = setting(False, RUN, bool, "Replace a model that is already at the output.")
    finish_interrupted: bool = setting(False, RUN, bool,
        "Finish an interrupted run on its own corpus and settings, even if these have changed.")
    dry_run: bool = setting(False, RUN, bool, "Count, print the plan, and stop.")
    as_of: str | None = _optional(RUN, str,
        "A time up to which the text is complete, in ISO 8601. The model records it.")
    # fmt: on
    _given: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        for name, rule in RULES.items():
            object.__setattr__(self, name, rule.checked(name, getattr(self, name)))
        self._check_kind()
        # A classifier's minn, unless given, follows its maxn.
        has_minn = not self.is_classifier or is_given(self, "minn")
        if self.maxn and has_minn and self.minn > self.maxn:
            raise UsageError(
                f"minn ({self.minn}) must not be above maxn ({self.maxn}). "
                "A maxn of 0 turns subwords off."
            )
        if self.warm_start and self.update:
            raise UsageError("Use either update, with only the new text, or warm_start, with all.")
        if self.maxn and not self.buckets:
            raise UsageError("buckets must be above 0 unless maxn is 0.")
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\\\r\n'):
            raise UsageError(f"delimiter must be one character, such as ; not {self.delimiter!r}.")
        try:
            datetime.fromisoformat(self.as_of or "2000-01-01")
        except ValueError:
            raise UsageError(
                f"as_of must be a time such as 2026-05-01T00:00Z, not {self.as_of!r}."
            ) from None
        try:
            codecs.lookup(self.encoding)
            "a".encode(self.encoding)  # refuses codecs that are not for text
        except (LookupError, ValueError):
            raise UsageError(
                f"encoding {self.encoding!r} is unknown. Try utf-8, utf-16, cp1252 or koi8-r."
            ) from None

    @property
    def is_classifier(self) -> bool:
        return self.supervised or self.label is not None

    def _check_kind(self) -> None:
        """Refuse a setting that the kind of model would ignore."""
        for name in ONLY_FOR_VECTORS if self.is_classifier else ("word_ngrams", "loss"):
            if getattr(self, name) != RULES[name].default:
                if self.is_classifier:
                    raise UsageError(f"{flag(name)} is for word vectors, and not for a classifier.")
                raise UsageError(f"{flag(name)} is for a classifier. Name its labels with --label.")


RULES = rules_of(Settings)


def recorded(settings: Settings) -> dict[str, Any]:
    """Return the settings that a model records and a resumed run shares. Threads may differ."""
    names = [name for name, rule in RULES.items() if rule.group in (MODEL, WORKERS)]
    if settings.is_classifier:
        names = [name for name in names if name not in ONLY_FOR_VECTORS] + ["word_ngrams", "loss"]
    return {name: getattr(settings, name) for name in names if name != "threads"}


def is_given(settings: Settings, name: str) -> bool:
    """Whether the user chose this setting, if only by spelling out its default."""
    value = getattr(settings, name)
    if value is None and not RULES[name].none_is_a_choice:
        return False
    return name in settings._given or value != RULES[name].default


def with_defaults(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """Take `values` where the user chose nothing. From then on they count as chosen."""
    taken = {name: value for name, value in values.items() if not is_given(settings, name)}
    return replace(settings, **taken, _given=(*settings._given, *values))


def changed_since(
    earlier: Mapping[str, Any], automatic: Collection[str], settings: Settings
) -> list[str]:
    """Name the settings that differ from those that an earlier run recorded.

    Where that run chose a value itself, any value will do, unless the user now asks for another.
    """
    changed = []
    for name, value in recorded(settings).items():
        is_left_open = name in automatic and not is_given(settings, name)
        is_same = name in earlier and earlier[name] == value
        if not (is_left_open or is_same):
            changed.append(name)
    return changed


def read_settings_file(name: str, content: bytes, rules: Mapping[str, Rule]) -> dict[str, Any]:
    """Return the checked values of a TOML file whose keys are those of `rules`."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
        table = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name} is not valid TOML: {error}.") from None
    values = {}
    for key, value in table.items():
        setting = key.replace("-", "_")
        if setting not in rules:
            raise UsageError(f"{name}: unknown setting {key!r}.{suggestion(setting, rules)}")
        if setting in values:
            raise UsageError(f"{name}: {setting} is set twice, once with - and once with _.")
        values[setting] = rules[setting].checked(f"{name}: {key}", value)
    return values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(values: Mapping[str, object]) -> str:
    flags = []
    for name, value in values.items():
        if isinstance(value, bool):
            flags.append(flag(name if value else f"no_{name}"))
        else:
            flags.append(f"{flag(name)} {value}")
    return " ".join(flags)


def suggestion(unknown: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(unknown.lower(), list(names), n=1)
    return f" Did you mean {close[0]}?" if close else ""
