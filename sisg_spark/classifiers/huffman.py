"""The tree of hierarchical softmax. fastText does not store it, but builds it from the counts."""

import numpy as np

from sisg_spark.ragged import Array


def huffman_tree(label_counts: Array) -> Array:
    """Return the two children of each inner node. The labels come most frequent first.

    Nodes are numbered with the labels first, so the last is the root.
    """
    counts = label_counts.tolist()
    labels = len(counts)
    next_label, next_inner = labels - 1, labels
    children = np.zeros((labels - 1, 2), np.int32)
    for pair in children:
        for side in range(2):
            has_inner = next_inner < len(counts)
            # At a tie, the inner node is taken first.
            if next_label >= 0 and not (has_inner and counts[next_inner] <= counts[next_label]):
                pair[side] = next_label
                next_label -= 1
            else:
                pair[side] = next_inner
                next_inner += 1
        counts.append(counts[pair[0]] + counts[pair[1]])
    return children
