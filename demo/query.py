"""Ask Spark SQL for the words nearest to a misspelled one."""

import sys

from pyspark.sql import SparkSession

import sisg_spark

QUERY = """
SELECT typo, sisg_known(typo) AS known, sisg_nearest(typo, 3).word AS nearest
FROM VALUES ('dictionery'), ('compresion'), ('exeption') AS typos(typo)
"""

spark = SparkSession.builder.getOrCreate()
sisg_spark.register(spark, sys.argv[1])
print(QUERY)
spark.sql(QUERY).show(truncate=False)
