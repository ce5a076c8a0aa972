"""Clustering by average linkage, on the graph of neighbours.

The linkage of two clusters is the mean similarity between their members, so one bad link cannot
join two large clusters. It is measured on a sample of each, and only for clusters whose members
are neighbours. Each round merges many clusters at once, the most similar first.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sisg_spark.matching.neighbours import NEIGHBOURS, Neighbours
from sisg_spark.matching.tfidf import Pairs
from sisg_spark.ragged import Array, Ragged, runs, steps

_SAMPLE = 8  # members that stand for a cluster
_LINKS = 4  # that a cluster keeps of its own. It also has those that others keep to it.
_TOLERANCE = 0.05  # A cluster may join another, though that one has a link this much better.
# A pair of members counts by this power of its evidence. A record with few values resembles many
# others, and must not make those look alike.
_EVIDENCE_POWER = 4
_BATCH_LINKS = 1 << 15


class Level(NamedTuple):
    """The clusters before a round. A cluster is named by the row of one of its members."""

    clusters: Array  # of each record
    spreads: Array  # by cluster: how far apart its members are, where distance is 1 - similarity
    nearest: Array  # by cluster: its highest linkage with another


class _Links(NamedTuple):
    left: Array  # the lower of the two clusters
    right: Array
    linkages: Array

    def take(self, which: Array) -> "_Links":
        return _Links(self.left[which], self.right[which], self.linkages[which])


def levels(neighbours: Neighbours, copies: Array, rows: Array, floor: float) -> Iterator[Level]:
    """Merge the records at `rows` until no linkage reaches `floor`. The others stay alone."""
    clustering = _Clustering(neighbours, copies, rows)
    while True:
        nearest, partners = clustering.best_links()
        yield Level(clustering.clusters, clustering.spreads, nearest)
        movers = clustering.movers(nearest, partners, floor)
        if not len(movers):
            return
        clustering.merge(movers, partners[movers], nearest[movers])


class _Clustering:
    def __init__(self, neighbours: Neighbours, copies: Array, rows: Array) -> None:
        self._neighbours = neighbours
        self._copies = copies
        self._count = len(copies)
        self._is_leader = np.zeros(self._count, np.bool_)  # whether a cluster has this row's name
        self._is_leader[rows] = True
        self._searched_at = np.ones(self._count)  # a cluster's size when it last got neighbours
        # The more copies a record has, the likelier it is to be in its cluster's sample.
        self._draws = np.random.default_rng(0).exponential(size=self._count)
        self._sampling_order = np.argsort(self._draws / copies, kind="stable")

        self.clusters = np.arange(self._count)
        self.spreads = np.zeros(self._count, np.float32)
        self._gaps = np.zeros(self._count)
        self._measure_clusters()
        found = [neighbours.among(rows, self._is_leader), neighbours.in_order(rows)]
        self._links = self._strongest(self._linked(found))

    def best_links(self) -> tuple[Array, Array]:
        """Return each cluster's highest linkage, and with whom. The larger cluster wins a tie."""
        left, right, linkages = self._links
        owners = np.concatenate([left, right])
        others = np.concatenate([right, left])
        linkages = np.tile(linkages, 2)
        nearest = np.zeros(self._count)
        np.maximum.at(nearest, owners, linkages)

        is_best = linkages == nearest[owners]
        partner_ranks = np.zeros(self._count, np.int64)
        np.maximum.at(partner_ranks, owners[is_best], self._ranks[others[is_best]])
        return nearest, self._smallest_first[partner_ranks]

    def movers(self, nearest: Array, partners: Array, floor: float) -> Array:
        """Return the clusters that join their partners now. Only the smaller of two may move."""
        is_close = (nearest > 0) & (nearest >= np.float32(floor))
        is_next = nearest >= nearest[partners] - _TOLERANCE
        is_ready = is_close & is_next & (self._ranks < self._ranks[partners])
        return np.flatnonzero(is_ready & ~is_ready[partners])

    def merge(self, movers: Array, targets: Array, linkages: Array) -> None:
        # A mean would hide the gap between two tight halves, so a spread is at least that gap.
        # The gap to a few strays counts for less.
        balances = np.sqrt(self._rows[movers] / self._rows[targets])
        gaps = np.maximum(balances * (1 - linkages), self._gaps[movers])
        np.maximum.at(self._gaps, targets, gaps)

        renamed = np.arange(self._count)
        renamed[movers] = targets
        self.clusters = renamed[self.clusters]
        self._is_leader[movers] = False
        self._measure_clusters()
        grown = np.unique(targets)
        mean_distances = 1 - self._linkages(Pairs(grown, grown))
        self.spreads = self.spreads.copy()  # The last level still holds the old ones.
        self.spreads[grown] = np.maximum(mean_distances, self._gaps[grown])

        has_changed = np.isin(renamed, grown)
        is_stale = has_changed[self._links.left] | has_changed[self._links.right]
        stale = self._links.take(is_stale)
        renewed = self._linked([Pairs(stale.left, stale.right), self._new_neighbours(grown)])
        kept = self._links.take(~is_stale)
        self._links = _Links(*map(np.concatenate, zip(kept, renewed, strict=True)))

    def _measure_clusters(self) -> None:
        self._sizes = np.bincount(self.clusters, minlength=self._count)
        self._rows = np.bincount(self.clusters, self._copies, minlength=self._count)
        # Ties are broken at random. In the order of the rows, each would wait for the next to move.
        self._smallest_first = np.lexsort([self._draws, self._neighbours.evidence, self._rows])
        self._ranks = np.argsort(self._smallest_first)

        by_cluster = np.argsort(self.clusters[self._sampling_order], kind="stable")
        members = Ragged.from_lengths(self._sizes, self._sampling_order[by_cluster])
        self._samples = members.filter(runs(0, self._sizes) < _SAMPLE)

    def _new_neighbours(self, grown: Array) -> Pairs:
        """The members of a large cluster have found only each other, so its leader looks again."""
        sizes = self._sizes[grown]
        is_due = (sizes > NEIGHBOURS // 2) & (sizes >= 2 * self._searched_at[grown])
        self._searched_at[grown[is_due]] = sizes[is_due]
        return self._neighbours.among(grown[is_due], self._is_leader)

    def _linked(self, found: list[Pairs]) -> _Links:
        """Return one link for every two clusters whose members are paired."""
        left = self.clusters[np.concatenate([pairs.left for pairs in found])]
        right = self.clusters[np.concatenate([pairs.right for pairs in found])]
        codes = np.minimum(left, right) * self._count + np.maximum(left, right)
        pairs = Pairs(*np.divmod(np.unique(codes[left != right]), self._count))
        return _Links(*pairs, self._linkages(pairs))

    def _strongest(self, links: _Links) -> _Links:
        owners = np.concatenate([links.left, links.right])
        order = np.lexsort([-np.tile(links.linkages, 2), owners])
        places = runs(0, np.bincount(owners, minlength=self._count))
        is_kept = np.zeros(len(owners), np.bool_)
        is_kept[order] = places < _LINKS
        by_left, by_right = np.split(is_kept, 2)
        return links.take(by_left | by_right)

    def _linkages(self, pairs: Pairs) -> Array:
        linkages = np.zeros(len(pairs.left))
        for span in steps(range(len(linkages)), _BATCH_LINKS):
            batch = slice(span.start, span.stop)
            linkages[batch] = self._mean_similarities(pairs.left[batch], pairs.right[batch])
        return linkages

    def _mean_similarities(self, left_clusters: Array, right_clusters: Array) -> Array:
        """Compare all of one sample with all of the other, but no record with itself."""
        left = self._samples.take(left_clusters)
        link_of_left = np.repeat(np.arange(len(left_clusters)), left.lengths)
        right = self._samples.take(right_clusters[link_of_left])
        links = np.repeat(link_of_left, right.lengths)
        members = Pairs(np.repeat(left.values, right.lengths), right.values)

        similarities, evidence = self._neighbours.scores(members)
        weights = evidence**_EVIDENCE_POWER * (members.left != members.right)
        weights *= self._copies[members.left]
        weights *= self._copies[members.right]
        totals = np.bincount(links, weights)
        means = np.bincount(links, weights * similarities) / np.where(totals > 0, totals, 1)
        return means.astype(np.float32)  # so that a mean of ones is exactly 1
