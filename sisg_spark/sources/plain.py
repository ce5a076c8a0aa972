"""Plain text: a row for each line, in the column `value`, as Spark calls it."""

from collections.abc import Iterator

import pyarrow as pa

from sisg_spark.sources.decoding import open_utf8
from sisg_spark.sources.passages import passages
from sisg_spark.sources.reader import Reader


class PlainReader(Reader):
    def schema(self) -> pa.Schema:
        return pa.schema({"value": pa.string()})

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with open_utf8(self.file, self.settings.encoding) as stream:
            for passage in passages(stream, self.split.first, self.split.stop):
                lines = pa.array(self.repaired(passage).splitlines(), pa.binary())
                yield pa.record_batch({"value": lines.view(pa.string())})
