"""From a DataFrame to chunks of tokens. Every row that --where applies to passes through here."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, IntegralType, StringType, StructType

from sisg_spark.corpus.chunks import decoded, read_columns
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import label_lists, labelled_rows, whole_texts
from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import BYTES, IDS, TEXT, Column, text_and_label
from sisg_spark.sources.filters import filtered
from sisg_spark.sources.formats.json_rewrite import ARRAY_OF_STRINGS
from sisg_spark.spark.cluster import Batches, Cluster
from sisg_spark.storage.location import Location
from sisg_spark.text.scripts import rough_word_count
from sisg_spark.text.strings import as_bytes

READING_JOB = "read the input"
_SAMPLE_ROWS = 100
_SENTENCE_END = re.compile(r"\w[.!?\u3002\uff01\uff1f]+$")


class Rows(NamedTuple):
    frame: DataFrame
    name: object  # what messages call the input
    description: dict[str, Any]  # what the manifest records of it
    partitions: Collection[str] = ()  # columns that are the text only if --column names them
    # Spark gives NULL for a column that a file lacks, so there a NULL is worth a warning.
    counts_nulls: bool = False
    # A column with the label as the file spells it, if the label's own was given a type.
    written_label: str | None = None


class _TextColumn(NamedTuple):
    """How a task reads one column."""

    name: str
    flattenings: int  # how many levels of arrays lie above its texts or its lists of tokens
    encoding: str


def read_frame(cluster: Cluster, rows: Rows, reading: Reading, folder: Location) -> InputStats:
    if rows.frame.isStreaming:
        raise UsageError("Training needs a batch DataFrame, and this one is streaming.")
    columns, label = text_and_label(
        columns_of(rows.frame.schema), reading, rows.name, rows.partitions
    )
    if label and rows.written_label:
        label = Column((rows.written_label,), TEXT)
    frame = filtered(rows.frame, reading.where) if reading.where else rows.frame

    selected = []
    text_columns = []
    for number, column in enumerate(columns):
        selected.append(_as_binary(column).alias(f"text{number}"))
        flattenings = column.arrays_above
        if not reading.is_labelled and _holds_sentences(frame, column, reading):
            flattenings += 1
        encoding = reading.encoding if column.holds == BYTES else "utf-8"
        text_columns.append(_TextColumn(str(column), flattenings, encoding))
    if label:
        is_json = rows.description.get("format") == "jsonl"
        selected.append(_as_labels(label, is_json=is_json).alias("labels"))

    stats = InputStats(inputs=[rows.description | {"columns": list(map(str, columns))}])
    task = partial(_tokenise, folder, reading, text_columns, rows.counts_nulls)
    for task_stats in cluster.reduce(READING_JOB, frame.select(selected), task):
        stats.add(task_stats)
    return stats


def columns_of(
    schema: StructType, parent: tuple[str, ...] = (), arrays_above: int = 0
) -> list[Column]:
    """Return the leaves of a schema."""
    columns = []
    for field in schema:
        path = (*parent, field.name)
        item_type = field.dataType
        is_array = False
        if isinstance(item_type, ArrayType):
            item_type = item_type.elementType
            is_array = True
        if isinstance(item_type, StructType):
            columns += columns_of(item_type, path, arrays_above + 1 if is_array else arrays_above)
            continue
        if isinstance(item_type, StringType):
            holds = TEXT
        elif isinstance(item_type, BinaryType):
            holds = BYTES
        elif is_array and isinstance(item_type, IntegralType):
            holds = IDS
        else:
            holds = item_type.simpleString()
        columns.append(Column(path, holds, is_array, arrays_above))
    return columns


def quoted(name: str) -> str:
    escaped = name.replace("`", "``")
    return f"`{escaped}`"


def _value_of(column: Column) -> SparkColumn:
    return F.col(".".join(map(quoted, column.path)))


def _as_binary(column: Column) -> SparkColumn:
    """Spark does not check that its strings are UTF-8, so they cross to Arrow as bytes."""
    depth = column.arrays_above + 1 if column.is_array else column.arrays_above
    nested = "array<" * depth + "{}" + ">" * depth
    value = _value_of(column)
    if column.holds == IDS:  # a direct cast would give a number's bytes, and not its digits
        value = value.cast(nested.format("string"))
    return value.cast(nested.format("binary"))


def _as_labels(column: Column, *, is_json: bool) -> SparkColumn:
    """A label is its value as Spark writes it. NaN is no label, as in pandas."""

    def written(value: SparkColumn) -> SparkColumn:
        if column.holds in ("float", "double"):
            value = F.when(~F.isnan(value), value)
        return value.cast("string").cast("binary")

    if column.is_array or column.arrays_above:
        return F.transform(_value_of(column), written)
    label = _value_of(column)
    if is_json and column.holds == TEXT:
        items = F.from_json(F.when(label.rlike(ARRAY_OF_STRINGS), label), "array<string>")
        return F.transform(F.coalesce(items, F.array(label)), written)
    return written(label)


def _holds_sentences(frame: DataFrame, column: Column, reading: Reading) -> bool:
    """Whether the column is an array whose items are texts, and not ready-made tokens."""
    if not column.is_array or column.holds != TEXT or reading.tokenizer.name != "words":
        return False
    arrays = _value_of(column)
    for _ in range(column.arrays_above):
        arrays = F.flatten(arrays)
    first_items = F.slice(arrays, 1, _SAMPLE_ROWS).cast("array<binary>")
    sample = frame.where(F.size(arrays) > 0).select(first_items).limit(_SAMPLE_ROWS).collect()
    items = []
    for [array] in sample:
        items += [item.decode(errors="replace") for item in array if item]

    if len(sample) == 1:  # as tokens, these items would be the corpus's only sentence
        return any(" " in item for item in items)
    if reading.is_tokenizer_given:
        return sum(_is_text(item, least_words=2) for item in items) > len(items) / 2
    # Tokens may hold spaces too, but they repeat, so only distinct sentences are counted.
    sentences = {item for item in items if _is_text(item, least_words=3)}
    if len(sentences) > len(items) / 2:
        raise UsageError(
            f"The column {column} holds arrays of what look like sentences, not tokens. Add "
            "--tokenizer words to read each as a text, or --tokenizer whitespace to keep it whole."
        )
    return False


def _is_text(item: str, least_words: int) -> bool:
    return rough_word_count(item) >= least_words or bool(_SENTENCE_END.search(item))


def _tokenise(
    folder: Location,
    reading: Reading,
    columns: list[_TextColumn],
    counts_nulls: bool,
    batches: Batches,
) -> InputStats:
    stats = InputStats()

    def texts_of(array: pa.Array, column: _TextColumn) -> pa.Array:
        if counts_nulls and array.null_count:
            nulls = InputStats(records_without_text=array.null_count, without_text_in=[column.name])
            stats.add(nulls)
        for _ in range(column.flattenings):
            array = array.flatten()
        return valid(as_bytes(array.drop_null()), column.encoding, f"the column {column.name}")

    def valid(array: pa.Array, encoding: str, source: str) -> pa.Array:
        texts, invalid_bytes = decoded(array, encoding, source)
        stats.note_invalid(invalid_bytes, source)
        return texts

    def labelled(batch: pa.RecordBatch) -> pa.Array:
        texts = [
            valid(whole_texts(batch[number]), column.encoding, f"the column {column.name}")
            for number, column in enumerate(columns)
        ]
        if reading.label is None:
            return labelled_rows(texts, None)
        labels = valid(label_lists(batch["labels"]), "utf-8", f"the column {reading.label}")
        return labelled_rows(texts, labels)

    def all_texts() -> Iterator[pa.Array]:
        for batch in batches:
            stats.rows += len(batch)
            if reading.is_labelled:
                yield labelled(batch)
                continue
            for array, column in zip(batch.columns, columns, strict=True):
                yield texts_of(array, column)

    stats.add(read_columns(folder, reading, all_texts()))
    return stats
