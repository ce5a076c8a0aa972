"""Rotating a model onto another, so that vectors stored from the other stay comparable.

Every table is rotated by the same orthogonal matrix. So no cosine within the model changes, unseen
words rotate with the rest, and training can continue from it.
"""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.lookup.vectors import Vectors, unit
from sisg_spark.model.copy import copy_file
from sisg_spark.model.format import StoredFile, read_part, write_part
from sisg_spark.model.staging import new_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import FILES, in_parallel
from sisg_spark.text.lexicon import UNKNOWN

log = logging.getLogger(__name__)
_ANCHORS = 10_000  # rarer words' vectors are too noisy to align on
_ROTATED_TABLES = {"words", "subwords", "training"}


class Anchors(NamedTuple):
    """The most frequent words that two models share, and their unit vectors in each."""

    words: pa.Array
    old: Array
    new: Array

    @staticmethod
    def of(old: Vectors, new: Vectors) -> "Anchors":
        in_new = new.lexicon.find(old.lexicon.words)
        shared = np.flatnonzero(in_new != UNKNOWN)[:_ANCHORS]
        vectors = unit(old.word_rows.take(shared)), unit(new.word_rows.take(in_new[shared]))
        return Anchors(old.lexicon.words.take(shared), *vectors)

    @property
    def rotation(self) -> Array:
        """The orthogonal R that brings `new @ R` nearest to `old` (Procrustes)."""
        covariance = self.new.T.astype(np.float64) @ self.old
        left, _, right = np.linalg.svd(covariance, full_matrices=False)
        rotation: Array = (left @ right).astype(np.float32)
        return rotation

    def cosines(self, rotation: Array | None = None) -> Array:
        new = self.new if rotation is None else self.new @ rotation
        cosines: Array = np.einsum("ij,ij->i", self.old, new).clip(-1, 1)
        return cosines


class Alignment(NamedTuple):
    version: str
    aligned_to: str
    words: int
    cosine_before: float  # the mean over those words
    cosine_after: float


def align(
    model: StoredModel, target: StoredModel, output: Location, *, overwrite: bool
) -> Alignment:
    anchors = _anchors(model, target)
    rotation = anchors.rotation
    with new_model(output, overwrite=overwrite) as staging:
        rotated = partial(_rotated, model, rotation, staging.folder)
        files = list(in_parallel(rotated, enumerate(model.present_files()), FILES))
        offset = (model.offset @ rotation).tolist() if model.manifest.offset else []
        to = target.manifest.version
        manifest = replace(model.manifest, offset=offset, aligned_to=to, files=files)
        staging.install(manifest)
    cosines = (float(anchors.cosines(each).mean()) for each in (None, rotation))
    return Alignment(manifest.version, to, len(anchors.words), *cosines)


def _anchors(model: StoredModel, target: StoredModel) -> Anchors:
    dim, other_dim = model.manifest.dim, target.manifest.dim
    if dim != other_dim:
        raise UsageError(f"A model of dim {dim} cannot be aligned to one of dim {other_dim}.")
    if model.manifest.levels:
        raise UsageError(f"{model.location} is compressed. Align the full model, then compress it.")
    anchors = Anchors.of(Vectors.of(target), Vectors.of(model))
    if not len(anchors.words):
        raise UsageError("The two models have no word in common, so nothing can align them.")
    if len(anchors.words) < dim:
        log.warning(f"Only {len(anchors.words)} words are shared: too few for a unique rotation.")
    return anchors


def _rotated(
    model: StoredModel, rotation: Array, folder: Location, part: tuple[int, StoredFile]
) -> StoredFile:
    number, file = part
    if file.table not in _ROTATED_TABLES or not file.rows:
        return copy_file(model, file, folder)
    batches, columns = list(read_part(model.location, file)), {}
    for name, first in batches[0].items():
        pieces = [batch[name] for batch in batches]
        column = pa.concat_arrays(pieces) if isinstance(first, pa.Array) else np.concatenate(pieces)
        columns[name] = column @ rotation if getattr(column, "ndim", 1) == 2 else column
    return write_part(folder, file.table, number, columns)
