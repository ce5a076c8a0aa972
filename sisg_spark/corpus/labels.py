"""Rows that have labels, and the labels' place in the encoded corpus.

There a row starts with its labels. They are stored as negative ids, below that of a sentence's end.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.ragged import Array, Ragged
from sisg_spark.text.inline_labels import inline_labels, without_labels
from sisg_spark.text.lexicon import SENTENCE_END
from sisg_spark.text.strings import as_bytes, is_list, joined
from sisg_spark.text.tokenizers import Tokens, intern, pieces_of

FIRST_LABEL = SENTENCE_END - 1  # Label n has the id FIRST_LABEL - n.
MOST_LABELS = 100_000


def labelled_rows(texts: Sequence[pa.Array], labels: pa.Array | None) -> pa.Array:
    """Return a column of structs. A row's text is that of all its columns, and of their items.

    With no `labels`, they are within the text.
    """
    space = pa.scalar(b" ", pa.large_binary())
    columns = [whole_texts(column) for column in texts]
    fields = {"text": pc.binary_join_element_wise(*columns, space)}
    if labels is not None:
        fields["labels"] = label_lists(labels).cast(pa.large_list(pa.large_string()))
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def pieces_and_labels(rows: pa.Array) -> tuple[Tokens, Tokens]:
    """Cut the texts of `labelled_rows` at white space. Return those, and their distinct labels."""
    pieces = pieces_of(rows.field("text"))
    has_column = rows.type.get_field_index("labels") >= 0
    labels = intern(rows.field("labels")) if has_column else inline_labels(pieces)
    return without_labels(pieces), _cleaned(labels)


def ranked(label_counts: Mapping[str, int]) -> list[str]:
    """Return the labels in the model's order. Ties go by spelling, so that it is repeatable."""
    return sorted(label_counts, key=lambda label: (-label_counts[label], label))


def check_label_count(count: int) -> None:
    if count > MOST_LABELS:
        raise UsageError(f"The input has over {MOST_LABELS:,} different labels. Check --label.")


def whole_texts(column: pa.Array) -> pa.Array:
    """Return a text for each row. Arrays, at any depth, are joined with spaces."""
    if not is_list(column.type):
        return as_bytes(column).fill_null(b"")
    return joined(pa.LargeListArray.from_arrays(_starts(column), whole_texts(column.flatten())))


def label_lists(labels: pa.Array) -> pa.Array:
    """Return a list of bytes for each row, with no NULL for a list."""
    if is_list(labels.type):
        return pa.LargeListArray.from_arrays(_starts(labels), as_bytes(labels.flatten()))
    return pa.LargeListArray.from_arrays(np.arange(len(labels) + 1), as_bytes(labels))


def _starts(lists: pa.Array) -> Array:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def _cleaned(labels: Tokens) -> Tokens:
    """Trim the labels, and drop those that are empty or that a row repeats."""
    encoded = pc.utf8_trim_whitespace(labels.words).dictionary_encode()
    names = encoded.dictionary
    ids: Array = encoded.indices.to_numpy()[labels.ids.values]
    owners = np.repeat(np.arange(len(labels.ids.lengths)), labels.ids.lengths)
    is_kept = np.zeros(len(ids), np.bool_)
    is_kept[np.unique(owners * len(names) + ids, return_index=True)[1]] = True
    is_kept &= pc.binary_length(names).to_numpy()[ids] > 0
    return Tokens(names, Ragged(labels.ids.starts, ids).filter(is_kept))
