"""What the DataFrame functions of word vectors and of classifiers share."""

from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, FloatType

from sisg_spark.errors import UsageError
from sisg_spark.lookup.python_values import check_count
from sisg_spark.spark.udfs import batch_udf

ColumnOrName = Column | str


@dataclass(frozen=True)
class ModelFunctions:
    _model: Any  # the SQL functions, which do the work
    # `register` passes the UDFs that it made. After unpickling, each is made at its first use.
    _udfs: dict[str, Any] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        """Pickle neither the store's keys nor the UDFs, which carry them."""
        return type(self), (self._model.without_secrets(),)

    def tokens(self, text: ColumnOrName) -> Column:
        """array<string>: the tokens that the model sees in the text."""
        return self._call("tokens", text)

    def version(self) -> Column:
        """string: the model's version. Store it beside vectors, so that none are mixed up."""
        return self._call("version")

    def _call(self, name: str, *arguments: ColumnOrName) -> Column:
        for argument in arguments:
            if not _is_column_or_name(argument):
                kind = type(argument).__name__
                raise UsageError(f"{name} takes a column or its name, not a value of type {kind}.")
        if name not in self._udfs:
            self._udfs[name] = make_udf(self._model, name)
        column: Column = self._udfs[name](*arguments)
        return column


def function_names(model: Any) -> list[str]:
    """`version` is a constant with no arguments, so it is not among the functions of a batch."""
    return [*model.RESULT_TYPES, "version"]


def make_udf(model: Any, name: str) -> Any:
    """Wrap one of `function_names` for Spark."""
    if name == "version":
        version = model.version  # The lambda must carry only this string.
        return F.udf(lambda: version, "string", useArrow=False)
    return batch_udf(getattr(model, name), _result_type(model.RESULT_TYPES[name]))


def _result_type(declared: str) -> str | ArrayType:
    """Tell Spark that no number of a vector is NULL, which spares it a test for each.

    Before Spark 4.1 results come through pandas, whose route keeps the plain type.
    """
    if declared == "array<float>" and hasattr(F, "arrow_udf"):
        return ArrayType(FloatType(), containsNull=False)
    return declared


def _is_column_or_name(argument: object) -> bool:
    # On Spark Connect 3.5, a column is not an instance of Column.
    return isinstance(argument, str) or hasattr(type(argument), "isNull")


def count_column(count: Any, name: str) -> ColumnOrName:
    if not _is_column_or_name(count):
        return F.lit(check_count(count, name))
    column: ColumnOrName = count
    return column
