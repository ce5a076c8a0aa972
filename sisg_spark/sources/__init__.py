"""From files, tables and DataFrames to chunks of tokens.

`read.py` is the entrance. `listing.py` finds the tables and files that the paths name, and
`formats/__init__.py` has the table of file formats. From there the rows take one of two routes:

- Spark reads tables, Parquet, ORC and JSON as a DataFrame, which `frames.py` filters and tokenises.
- Our own readers read text, CSV and Wikipedia dumps, and `split_task.py` tokenises their rows. If
  there is a filter, `scan_frame.py` hands the rows to Spark instead, and they take the first route.

`local_rows.py` is apart from those: it reads the labelled rows that score a classifier.
"""
