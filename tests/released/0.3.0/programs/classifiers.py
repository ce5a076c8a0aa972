# docs/classifiers.md
# prints: ['en', 'ru', 'de']
# prints: [[('de', 0.99
# prints: |prediction|
import sisg_spark

lang = sisg_spark.register(spark, "lid.176.ftz", prefix="lang")
spark.sql("SELECT lang_predict(text, 3) FROM pages").show()
spark.sql("SELECT * FROM pages WHERE lang_probability(lower(text), 'en') > 0.65").show()
spark.sql("SELECT array_join(lang_tokens(text), ' '), lang_version() FROM pages")
spark.table("pages").select(lang.probability("text", "en"))

model = sisg_spark.load("lid.176.ftz")
print(model.labels[:3])                     # without __label__
print(model.predict(["ein Satz"], k=3))     # for each text, a list of (label, probability)
" ".join(model.tokens("ein Satz"))

from sisg_spark.ml import TextClassifier, TextClassifierModel

stage = TextClassifier(inputCol="text", labelCol="team").fit(tickets)
stage.transform(tickets).select("text", "prediction").show()
stage.labels

sisg_spark.train(tickets, "router", sisg_spark.Settings(column="text", label="team"))
TextClassifierModel("router")
