"""What the readers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.settings import Settings
from sisg_spark.sources.decoding import repair
from sisg_spark.sources.splits import Split

LONGEST_RECORD = 256 << 20  # bytes, of a table's row or an article; a line of text has no limit
SAMPLE_RECORDS = 1000  # from which a format with no schema gets one


def number_type(sample: list[float]) -> pa.DataType:
    """Return double, since a column of whole numbers may go on with fractions, but not for ids."""
    are_whole = all(isinstance(number, int) and abs(number) < 2**63 for number in sample)
    return pa.int64() if are_whole and max(map(abs, sample)) >= 2**40 else pa.float64()


class Reader(ABC):
    """Reads one split of one file. All splits of a file together give each row once."""

    default_columns: tuple[str, ...] = ()

    def __init__(self, split: Split, settings: Settings) -> None:
        self.split, self.file, self.settings = split, split.file.location, settings
        self.invalid_bytes = self.records_without_text = 0

    @abstractmethod
    def schema(self) -> pa.Schema:
        """Return the columns, the same for every split. A file with no rows may have none."""

    @abstractmethod
    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Yield some of the columns, in batches that do not depend on how the file is split."""

    def repaired(self, text: bytes) -> bytes:
        text, invalid = repair(text, self.file, self.settings.encoding)
        self.invalid_bytes += invalid
        return text

    def malformed(self, line: int, what: str) -> UsageError:
        return UsageError(
            f"{self.file}, line {line:,}: {what}. Fix that record, or give the file's actual "
            "format with --format."
        )
