"""The columns of files that we read ourselves. The driver infers them, and every task follows."""

from dataclasses import dataclass, replace

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import TEXT, Column, choose_columns, choose_label
from sisg_spark.sources.files import Files
from sisg_spark.sources.formats import FORMATS
from sisg_spark.sources.formats.text import Reader
from sisg_spark.sources.splits import Split

_SAMPLE_FILES = 8


@dataclass(frozen=True, kw_only=True)
class Scan:
    reader_type: type[Reader]
    reading: Reading  # its `column` names those of the files' own columns that hold the text
    names: list[str]  # all of the files' own columns
    asked_partitions: list[str]  # columns that were asked for and that no file has
    label_partition: str | None  # the column of the labels, if no file has it
    is_guessed: bool  # whether the column was chosen as the only one of text in the sample

    @staticmethod
    def of(files: Files, reading: Reading) -> "Scan | None":
        """Infer the columns from a sample of the files.

        None means that there is nothing to scan: no file has a row, or Spark reads this format.
        """
        sample = _sample(files, reading)
        if not sample:
            return None
        first = sample[0]
        columns = _all_columns(sample)
        asked = list(reading.column or first.DEFAULT_COLUMNS)
        own_names = {str(column).lower() for column in columns}

        def is_partition(name: str) -> bool:
            return files.is_partitioned and name.lower().strip("`") not in own_names

        source = str(first.file)
        if files.format == "text":  # it may be a CSV that lacks its suffix
            source += ", read as text and not as --format csv,"
        label = label_partition = None
        if reading.label is not None and is_partition(reading.label):
            label_partition = reading.label
        elif reading.label is not None:
            label = str(choose_label(columns, reading.label, source))

        asked_partitions = list(filter(is_partition, asked))
        asked_of_files = [name for name in asked if name not in asked_partitions]
        chosen = []
        if asked_of_files or not asked_partitions:
            chosen = choose_columns(columns, asked_of_files, source, [label] if label else [])
        names = tuple(map(str, chosen))
        return Scan(
            reader_type=type(first),
            reading=replace(first.reading_of_other_files(), column=names, label=label),
            names=[str(column) for column in columns],
            asked_partitions=asked_partitions,
            label_partition=label_partition,
            is_guessed=not asked,
        )

    def reader(self, split: Split) -> Reader:
        reader = self.reader_type(split, self.reading)
        if self.is_guessed and split.first == 0:
            self._check_guess(reader)
        return reader

    def _check_guess(self, reader: Reader) -> None:
        """A file outside the sample may have its text in another column."""
        [chosen] = self.reading.column
        named = [name.lower() for name in self.reading.named_columns]
        for column in reader.columns():
            if column.holds == TEXT and str(column).lower() not in named:
                raise UsageError(
                    f"{reader.file} has text in {str(column)!r}, but other files have it in "
                    f"{chosen}. Name one or more with --column."
                )


def _sample(files: Files, reading: Reading) -> list[Reader]:
    """Return readers of a few files that have rows, spread evenly over all the files."""
    reader_type = FORMATS[files.format].reader
    if reader_type is None:
        return []
    step = len(files.files) // _SAMPLE_FILES + 1
    sample = []
    for offset in range(step):
        for file in files.files[offset::step]:
            reader = reader_type(Split.whole(file), reading)
            if reader.columns():
                sample.append(reader)
            if len(sample) == _SAMPLE_FILES:
                return sample
    return sample


def _all_columns(readers: list[Reader]) -> list[Column]:
    """Match columns by name, in any letter case. A column holds text if it does in any file."""
    columns: dict[str, Column] = {}
    for reader in readers:
        for column in reader.columns():
            key = str(column).lower()
            known = columns.setdefault(key, column)
            if column.holds == TEXT:
                columns[key] = known._replace(holds=TEXT)
    return list(columns.values())
