# docs/using.md
# prints: The cello, and the piano!
# prints: ['A cat!']
import sisg_spark

sisg_spark.register(spark, "model", approximate=True)
spark.sql("SELECT sisg_correct('The celo, and the paino!')").show(truncate=False)
spark.sql("SELECT sisg_vector(CAST(query AS binary)) FROM searches")

model = sisg_spark.load("model")
model.correct(["A catt!"])  # ["A cat!"]
model.counts  # how often each of those words was seen
