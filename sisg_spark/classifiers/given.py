"""Which labels a row is given, where each label has a probability of its own."""

THRESHOLD = 0.5
MOST_GIVEN = 100
