"""A model in use: the memory-mapped copy, vectors, neighbours and the SQL functions. No Spark."""
