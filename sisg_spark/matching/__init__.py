"""Matching records, and searching them.

functions        `match`, `duplicates` and `register_search` as users call them
columns, frames  from the user's columns to DataFrames of records
join, search     how `match` and `register_search` run on Spark
join_tasks       what the join's tasks do
catalogue        what a search function does on an executor
duplicates       how `duplicates` runs on Spark
duplicate_tasks  what its tasks do
minhash          which records meet in a task
neighbours       which of a task's records are near each other
linkage          how they are merged into clusters
isolation        which clusters are kept when no threshold is given
numerals         the numbers that tell two values apart
index, postings  the best records for a query; the inverted index
similarity       how alike two records are
weights          what a table says about its n-grams and its columns
records          a record as bytes
plain_words      a value's words, without case or accents
tfidf            their n-grams as a sparse vector
"""
