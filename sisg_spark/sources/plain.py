"""Plain text: a row for each line, in the column `value`, as Spark calls it."""

from collections.abc import Iterator

import pyarrow as pa

from sisg_spark.sources.decoding import open_utf8
from sisg_spark.sources.reader import Reader
from sisg_spark.sources.splits import blocks


class PlainReader(Reader):
    def schema(self) -> pa.Schema:
        return pa.schema({"value": pa.string()})

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with open_utf8(self.file, self.settings.encoding) as stream:
            for block in blocks(stream, self.split.first, self.split.stop):
                lines = pa.array(self.repaired(block).splitlines(), pa.binary())
                yield pa.record_batch({"value": lines.view(pa.string())})
