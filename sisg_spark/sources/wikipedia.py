"""MediaWiki XML dumps: a row for each article, with its title and its visible text."""

import bz2
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.sources.decoding import open_utf8
from sisg_spark.sources.reader import LONGEST_RECORD, Reader
from sisg_spark.sources.splits import BLOCK_BYTES
from sisg_spark.text.wiki_markup import Namespaces, visible_text

_STREAM_START = re.compile(rb"BZh[1-9]1AY&SY")
_PAGE, _PAGE_END, _END = b"<page>", b"</page>", b"</mediawiki>"
_BLOCK = 1 << 20
_MAX_STRIPES = 16  # cleaning is about this much slower than decompressing

Blocks = Iterator[tuple[bytes, bool]]  # some XML, and whether it is this split's own


class WikipediaReader(Reader):
    """A split takes the pages that start in its bytes, or in its streams of a multistream dump.

    Any other archive can only be read from its start, so a few splits each clean every n-th page.
    """

    default_columns = ("text",)

    def schema(self) -> pa.Schema:
        return pa.schema({"title": pa.string(), "text": pa.string()})

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with open_utf8(self.file, self.settings.encoding) as stream:
            head = stream.read(_BLOCK)
            if b"<mediawiki" not in head[:1000]:
                raise UsageError(f"{self.file} is not a MediaWiki dump. Try --format text.")
            namespaces = _namespaces(head)
            stripe, stripes = 0, 1
            if stream.seekable():
                blocks = self._plain_blocks(stream)
            elif self._is_multistream():
                blocks = self._stream_blocks()
            else:
                stripe, stripes = self.split.number, min(self.split.siblings, _MAX_STRIPES)
                rest = iter(partial(stream.read, _BLOCK), b"")
                blocks = ((block, True) for block in chain([head], rest))
            if stripe >= stripes:
                return
            for number, page in enumerate(self._pages(blocks)):
                if number % stripes == stripe and (article := self._article(page, namespaces)):
                    yield pa.record_batch({name: [article[name]] for name in schema.names})

    def _pages(self, blocks: Blocks) -> Iterator[bytes]:
        """Yield each page that starts in the split's own blocks, however far it then runs."""
        text, own, tail = b"", 0, b""  # `own` counts the bytes at the start of `text`
        for block, is_own in blocks:
            text, own, at = text + block, own + len(block) * is_own, 0
            tail = (tail + block[-1000:])[-1000:]
            while 0 <= (start := text.find(_PAGE, at)) < own:
                if (end := text.find(_PAGE_END, start)) < 0:
                    break
                at = end + len(_PAGE_END)
                yield text[start:at]
            else:
                if not is_own and len(text) >= own + len(_PAGE) + len(_END):
                    return
                start = max(at, min(len(text), own) - len(_PAGE))
            text, own = text[start:], own - start
            if len(text) > LONGEST_RECORD:
                raise UsageError(f"{self.file} has a page of over 256 MB. Is it a history dump?")
        # A split may start within the last tag, whose beginning the one before it then sees.
        if not _END.endswith(tail.rstrip()[-len(_END) :]):
            raise UsageError(f"{self.file} is truncated: it ends before </mediawiki>.")

    def _article(self, xml: bytes, namespaces: Namespaces) -> dict[str, str] | None:
        try:
            page = ElementTree.fromstring(self.repaired(xml))
        except ElementTree.ParseError as error:
            title = re.search(rb"<title>(.{0,99}?)<|$", xml)[1] or b"?"  # type: ignore[index]
            raise UsageError(
                f"{self.file}: the page {title.decode(errors='replace')!r} is malformed ({error})."
            ) from None
        markup = page.findtext("revision[last()]/text") or ""
        is_redirect = page.find("redirect") is not None or markup[:9].upper() == "#REDIRECT"
        if is_redirect or page.findtext("ns", "0").strip() != "0":
            return None
        return {"title": page.findtext("title", ""), "text": visible_text(markup, namespaces)}

    def _plain_blocks(self, stream: Any) -> Blocks:
        stream.seek(self.split.first * BLOCK_BYTES)
        own = (self.split.stop - self.split.first) * BLOCK_BYTES
        while block := stream.read(min(own, _BLOCK) or _BLOCK):
            yield block, own > 0
            own = max(own - len(block), 0)

    def _is_multistream(self) -> bool:
        head = self.file.read(0, min(self.split.file.size, _BLOCK))
        return bool(_STREAM_START.match(head) and _STREAM_START.search(head, 1))

    def _stream_blocks(self) -> Blocks:
        offset, stop = self.split.first * BLOCK_BYTES, self.split.stop * BLOCK_BYTES
        with self.file.open() as file:
            while not (found := _STREAM_START.search(file.read_at(_BLOCK + 9, offset))):
                offset += _BLOCK
                if offset >= min(stop, self.split.file.size):
                    return
            offset += found.start()
            file.seek(offset)
            packed = file.read(_BLOCK)
            while packed:
                stream, is_own = bz2.BZ2Decompressor(), offset < stop
                try:
                    while not stream.eof:
                        if stream.needs_input and not (packed := packed or file.read(_BLOCK)):
                            raise EOFError("it ends within a stream")
                        block, packed = stream.decompress(packed, _BLOCK), b""
                        yield block, is_own
                except (OSError, EOFError) as error:
                    if getattr(error, "errno", None):
                        raise  # the storage failed, not the file
                    raise UsageError(
                        f"{self.file} is a truncated or damaged bz2 archive ({error})."
                    ) from None
                offset = file.tell() - len(stream.unused_data)
                packed = stream.unused_data or file.read(_BLOCK)


def _namespaces(head: bytes) -> Namespaces:
    declared = re.findall(r'<namespace key="(\d+)"[^>]*>([^<]+)<', head.decode(errors="replace"))
    return Namespaces.of(dict(declared))
