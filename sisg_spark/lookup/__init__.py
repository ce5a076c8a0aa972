"""What users call on a model: the SQL functions, and the Python class.

sql_functions         every SQL function, with its result type. A new one is declared here
dataframe_functions   the same functions as methods that return a Column
registration          `register`, which gives them to a Spark session
model                 `load`, and the `Model` that it returns
classifier_sql        a classifier's SQL functions
classifier_functions  the same as methods
classifier            the `Classifier` that `load` returns
model_functions       what both kinds of methods share
python_values         Python's values as the columns that SQL would pass
queries               the vector by which a word, a text or a vector is compared
ngram_importance      `Model.explain`
"""
