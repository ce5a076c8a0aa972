"""How the input is read and split into tokens. The readers see no other setting."""

from dataclasses import dataclass

from sisg_spark.errors import UsageError
from sisg_spark.settings import Settings, flag, is_given
from sisg_spark.text.tokenizers import TokenizerRules


@dataclass(frozen=True, kw_only=True)
class Reading:
    """`format`, `header` and `delimiter` are None where each file shows its own."""

    table: str | None
    format: str | None
    column: tuple[str, ...]
    is_labelled: bool
    label: str | None  # the column of the labels, unless they are within the text
    header: bool | None
    delimiter: str | None
    encoding: str
    where: str | None
    sample: float
    seed: int  # of the sample
    tokenizer: TokenizerRules
    is_tokenizer_given: bool
    max_sentence_length: int

    @staticmethod
    def of(settings: Settings, rules: TokenizerRules | None = None) -> "Reading":
        usual_rules = TokenizerRules.new(settings.tokenizer, spell_digits=settings.spell_digits)
        return Reading(
            table=settings.table,
            format=settings.format,
            column=settings.column,
            is_labelled=settings.is_classifier,
            label=settings.label,
            header=settings.header,
            delimiter=settings.delimiter,
            encoding=settings.encoding,
            where=settings.where,
            sample=settings.sample,
            seed=settings.seed,
            tokenizer=rules or usual_rules,
            is_tokenizer_given=is_given(settings, "tokenizer"),
            max_sentence_length=settings.max_sentence_length,
        )

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns of the text, and then that of the labels."""
        return self.column if self.label is None else (*self.column, self.label)

    def check_flags(self, formats: list[str]) -> None:
        """Refuse a flag that applies to none of the input's formats. A DataFrame has none."""
        applies = {
            "format": bool(formats),
            "header": "csv" in formats,
            "delimiter": "csv" in formats,
        }
        for name in applies:
            if getattr(self, name) is not None and not applies[name]:
                kind = " and ".join(formats) or "a table or a DataFrame"
                hint = " If it is a CSV, add --format csv." if "text" in formats else ""
                raise UsageError(f"{flag(name)} cannot apply: the input is {kind}.{hint}")
