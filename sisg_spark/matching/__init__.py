"""Matching records, and searching them.

functions        `match` and `register_search` as users call them, with their defaults
join, search     how each of the two runs on Spark
join_tasks       what the join's tasks do
catalogue        what a search function does on an executor
index            the best texts for a query, by spelling and by meaning
tfidf, sparse    a text's spelling as a sparse vector; the kernels for such vectors
"""
