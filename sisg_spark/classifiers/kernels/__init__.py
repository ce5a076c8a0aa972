"""The compiled loops of classifiers: from text to a vector, from that to labels, and learning."""
