"""The reader of plain text. The readers of other formats build on its blocks and lines."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import TEXT, Column
from sisg_spark.sources.splits import Split
from sisg_spark.storage.blocks import blocks
from sisg_spark.storage.decoding import check_invalid, open_text, to_utf8

LONGEST_RECORD = 256 << 20  # bytes of a row or an article; a line of plain text has no limit
Blocks = Iterable[tuple[bytes, bool]]  # some bytes of a file, and whether they are the split's own


class Reader:
    """Reads one split of a file. All the splits of a file together give each row once."""

    # The columns that every file of the format has. If this is empty, each file names its own,
    # and their types are inferred.
    FIXED_COLUMNS: Sequence[str] = ("value",)
    DEFAULT_COLUMNS: Sequence[str] = ()  # where the text is, if several columns hold text

    def __init__(self, split: Split, reading: Reading) -> None:
        self.split = split
        self.file = split.file.location
        self.reading = reading
        self.invalid_bytes = 0
        self._encoding = "utf-8"  # the true one is known once the file is open

    def columns(self) -> list[Column]:
        """Return the file's columns. A file with no rows may have none."""
        return [Column((name,), TEXT) for name in self.FIXED_COLUMNS]

    def reading_of_other_files(self) -> Reading:
        """Return the settings, with whatever this file shows about the others of its input."""
        return self.reading

    def rows(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield the named columns of the split's rows, as strings."""
        for text in self._own_texts():
            lines = pa.array(text.splitlines(), pa.binary())
            yield pa.record_batch({"value": lines.view(pa.string())})

    def _own_texts(self) -> Iterator[bytes]:
        """A block may end within a very long line, which must not be parted from its labels."""
        first = self.split.first
        if self.reading.is_labelled:
            for text in self.records(self.blocks(first), b"\n", skip_first=first > 0):
                yield text.removesuffix(b"\n")
            return
        for block, is_own in self.blocks(first):
            if not is_own:
                return
            # A block starts with the end of the previous block's last line.
            yield self._decoded(block).removeprefix(b"\r").removeprefix(b"\n")

    def lines(self) -> Iterator[str]:
        """Yield all the lines of the file, with their ends."""
        whole_file = ((block, True) for block, _ in self.blocks())
        for text in self.records(whole_file, b"\n"):
            yield from map(bytes.decode, text.splitlines(keepends=True))

    def blocks(self, first: int = 0) -> Blocks:
        """Yield the blocks from number `first` to the end of the file.

        A compressed file cannot be entered in the middle, so its first split owns every block.
        """
        with open_text(self.file, self.reading.encoding) as (stream, encoding):
            self._encoding = encoding
            if stream.seekable():
                for number, block in enumerate(blocks(stream, first), first):
                    yield block, number < self.split.stop
            elif first == 0:
                for block in blocks(stream):
                    yield block, True

    def records(self, blocks: Blocks, end: bytes, *, skip_first: bool = False) -> Iterator[bytes]:
        """Yield runs of whole records as UTF-8. Each record finishes with the bytes `end`.

        A split reads on to the first `end` beyond its own blocks. So the next split must skip
        everything up to its own first `end`, which is what `skip_first` does.
        """
        pending = b""
        own_bytes = 0  # how many bytes at the start of `pending` are the split's own
        for block, is_own in blocks:
            older_bytes = len(pending)
            pending += block
            if is_own:
                own_bytes += len(block)
            end_position = pending.find(end, max(own_bytes, 0))
            is_last_run = end_position >= 0
            if not is_last_run:
                # The newest block waits, so that the last run is never just a few bytes, of which
                # a single invalid one would be too large a share.
                end_position = pending.rfind(end, 0, older_bytes)
            if end_position >= 0:
                start = pending.find(end) + len(end) if skip_first else 0
                stop = end_position + len(end)
                if start < stop:
                    yield self._decoded(pending[start:stop])
                if is_last_run:
                    return
                pending = pending[stop:]
                own_bytes -= stop
                skip_first = False
            if len(pending) - len(block) > LONGEST_RECORD:
                raise UsageError(f"{self.file} has a record of over 256 MB. Check --format.")
        if not skip_first:
            yield self._decoded(pending) + b"\n"
        elif end in pending:
            yield self._decoded(pending.partition(end)[2]) + b"\n"

    def malformed(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.file}, line {line:,}: {problem}. Fix it, or check --format.")

    def _decoded(self, text: bytes) -> bytes:
        text, invalid = to_utf8(text, self._encoding)
        check_invalid(text, invalid, self._encoding, self.file)
        self.invalid_bytes += invalid
        return text
