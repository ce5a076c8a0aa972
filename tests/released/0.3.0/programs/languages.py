# docs/languages.md
# extended
# prints: ['in', 'new_york']
import sisg_spark

sisg_spark.train(posts, "model", sisg_spark.Settings(column="text", phrases=True, dim=20, overwrite=True))
model = sisg_spark.load("model")
model.tokens("in New York")    # ["in", "new_york"]
model.vectors(["New York"])    # the vector of new_york
