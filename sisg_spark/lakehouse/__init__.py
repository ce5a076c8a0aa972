"""Tables: which rows of which files they have, in which partitions and under which names."""
