"""Choosing clusters when no threshold is given.

No one similarity suits every table, nor every part of one. Two names that share a rare word may be
one firm, while two that share only common words are not. So records are one thing if they are much
nearer to each other than to anything else, like the compact sets with sparse neighbourhoods of
Chaudhuri, Ganti and Motwani (2005). Each record gets the largest such cluster that holds it.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.matching.linkage import Level
from sisg_spark.matching.weights import Weights
from sisg_spark.ragged import Array

FLOOR = 0.4  # Clusters that are less similar than this are never merged.

# A cluster's spread may be this share of the distance to its nearest rival. The more records have a
# duplicate, the likelier a doubtful pair is to be one, so the share grows with them.
_RATIO_IF_RARE = 0.35
_RATIO_IF_COMMON = 0.55
_COMMON = 0.5  # of the records
_CHANCE_SIMILARITY = 0.2  # A small table may have no rival, so one this similar is assumed.
_LEAST_IDF = np.float16(1 + np.log(10))  # that of an n-gram in a tenth of the records


class Chosen(NamedTuple):
    clusters: Array  # of each record
    rivals: Array  # for each record, how similar the nearest other cluster is to its own


def tempered(weights: Weights) -> Weights:
    """A large cluster makes its own n-grams common. They must still outweigh a member's typo."""
    return weights._replace(idf=np.maximum(weights.idf, _LEAST_IDF))


def isolated_clusters(levels: list[Level], rivals: Array) -> Chosen:
    """`rivals` are those that the records have met in other windows."""
    trial = _largest_within(levels, rivals, (_RATIO_IF_RARE + _RATIO_IF_COMMON) / 2)
    has_duplicate = np.bincount(trial.clusters)[trial.clusters] > 1
    ratio = np.interp(has_duplicate.mean(), [0, _COMMON], [_RATIO_IF_RARE, _RATIO_IF_COMMON])
    return _largest_within(levels, rivals, float(ratio))


def _largest_within(levels: list[Level], rivals: Array, ratio: float) -> Chosen:
    chosen = Chosen(np.arange(len(rivals)), rivals.copy())
    for clusters, spreads, nearest in levels:
        sizes = np.bincount(clusters)[clusters]
        met_before = np.bincount(clusters, rivals)[clusters] / sizes
        nearest_rivals = np.maximum(nearest[clusters], met_before).clip(min=_CHANCE_SIMILARITY)
        is_isolated = spreads[clusters] <= ratio * (1 - nearest_rivals)
        chosen.clusters[is_isolated] = clusters[is_isolated]
        chosen.rivals[is_isolated] = nearest_rivals[is_isolated]
    return chosen
