"""Which text a model has learnt, so that an update never counts any of it twice.

A model records a digest of each file that it or its ancestors read in full, and the fingerprint of
each of their whole inputs. Neither says anything of a sentence.
"""

from dataclasses import replace

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.model.copy import Copy
from sisg_spark.model.format import Manifest
from sisg_spark.model.staging import StagingArea
from sisg_spark.model.stored import StoredModel
from sisg_spark.training.checkpoint import Provenance


def learnt_by(model: Manifest) -> frozenset[str]:
    last_text = [model.corpus["fingerprint"]] if "fingerprint" in model.corpus else []
    return frozenset([*model.learnt, *last_text])


def provenance_of(earlier: frozenset[str], text: InputStats, as_of: str | None) -> Provenance:
    return Provenance(sorted(earlier | {text.fingerprint, *text.whole_files}), as_of)


def is_nothing_new(earlier: frozenset[str], text: InputStats) -> bool:
    return text.fingerprint in earlier or (text.learnt_files > 0 and not text.chunks)


def write_unchanged(model: StoredModel, staging: StagingArea, provenance: Provenance) -> Manifest:
    """Write what an update with no new text gives: the same version."""
    staging.prepare([model.location])
    manifest = Copy(model).write(staging.folder)
    corpus = dict(manifest.corpus)
    if provenance.as_of:
        corpus["as_of"] = provenance.as_of
    manifest = replace(manifest, corpus=corpus, learnt=provenance.learnt)
    staging.install(manifest)
    return manifest
