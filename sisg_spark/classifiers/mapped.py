"""Unpacking a classifier into arrays, which all the processes of a machine memory-map."""

import json
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.classifiers.huffman import huffman_tree
from sisg_spark.classifiers.kernels.dictionary import Dictionary, bucket_index
from sisg_spark.classifiers.served import Source
from sisg_spark.model.token_tables import flattened, words_by_table
from sisg_spark.ragged import Array
from sisg_spark.simd.rows import Matrix, padded
from sisg_spark.storage.records import to_json
from sisg_spark.text.strings import to_bytes
from sisg_spark.vectors.model_cache import CachedModel, model_folder


class MappedClassifier(NamedTuple):
    """Each array is a file in the cache, named after its field."""

    inputs: Array  # the rows of the words and then of the buckets, padded as in a `Matrix`
    outputs: Array
    entry_starts: Array  # with the next two, the `Dictionary`
    entry_bytes: Array
    entry_slots: Array
    bucket_index: Array
    label_starts: Array
    label_bytes: Array
    tree: Array  # under hierarchical softmax, the two children of each inner node
    rules: Array  # one text: the rules for tokens, for n-grams and for labels, as JSON
    table_sizes: Array  # with the next two, the tokenizer's tables
    table_word_starts: Array
    table_word_bytes: Array


def map_classifier(source: Source) -> MappedClassifier:
    """Map this machine's copy. Unpack it first if there is no complete one."""
    size = 4 * source.input_rows * padded(source.manifest.dim)
    return MappedClassifier(*_cached(source.version).map_or_unpack(size, partial(_unpack, source)))


def map_if_cached(version: str) -> MappedClassifier | None:
    arrays = _cached(version).map_arrays()
    return MappedClassifier(*arrays) if arrays else None


def _cached(version: str) -> CachedModel:
    return CachedModel(model_folder(version), MappedClassifier._fields)


def _unpack(source: Source, cached: CachedModel) -> None:
    manifest, rules = source.manifest, source.manifest.classifier
    assert rules
    words, buckets, label_parts = [], [np.zeros(0, np.int64)], []
    with cached.create("inputs") as file:  # NumPy pads the header to a whole cache line
        shape = (source.input_rows, padded(manifest.dim))
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for table, columns in source.parts:
            if table == "labels":
                label_parts.append(columns)
                continue
            file.write(Matrix.of(columns["vector"]).values.tobytes())
            if table == "words":
                words.append(columns["word"])
            else:
                buckets.append(columns["bucket"])

    labels = pa.concat_arrays([part["label"] for part in label_parts])
    counts = np.concatenate([part["count"] for part in label_parts])
    outputs = np.concatenate([part["vector"] for part in label_parts])
    label_tokens = pc.utf8_replace_slice(labels, 0, 0, rules.label_prefix)
    dictionary = Dictionary.of(pa.concat_arrays([*words, label_tokens]))
    word_count = len(dictionary.starts) - 1 - len(labels)
    label_starts, label_bytes = to_bytes(labels)
    all_rules = to_json([manifest.tokenizer, manifest.subwords, rules])
    cached.save(
        {
            "outputs": Matrix.of(outputs).values,
            "entry_starts": dictionary.starts,
            "entry_bytes": dictionary.text,
            "entry_slots": dictionary.slots,
            "bucket_index": bucket_index(
                np.concatenate(buckets), manifest.subwords.buckets, word_count
            ),
            "label_starts": label_starts,
            "label_bytes": label_bytes,
            "tree": huffman_tree(counts if rules.loss == "hs" else counts[:1]),
            "rules": np.array([json.dumps(all_rules)]),
            **flattened(words_by_table(source.location, manifest)),
        }
    )
