# docs/pipelines.md
# extended
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import Tokenizer

from sisg_spark.ml import Word2Vec, Word2VecModel  # instead of pyspark.ml.feature

tokenizer = Tokenizer(inputCol="text", outputCol="tokens")
word2vec = Word2Vec(inputCol="tokens", outputCol="features")
model = Pipeline(stages=[tokenizer, word2vec, LogisticRegression()]).fit(posts)

stage = Word2VecModel("model").setInputCol("tokens").setOutputCol("features")
Word2Vec(inputCol="tokens", outputCol="features", vectorSize=200, minCount=2, frequentThreshold=1e-3)

path = str(here / "pipeline")
model.save(path)
pipeline = PipelineModel.load(path)
pipeline.write().overwrite().save(path)
