import numpy as np

import sisg_spark


def test_sql_python_and_the_table_agree(spark, model, model_path):
    sisg_spark.register(spark, model_path)
    table = spark.read.parquet(str(model_path / "words"))
    assert table.dtypes == [("word", "string"), ("count", "bigint"), ("vector", "array<float>")]
    assert table.where("sisg_vector(word) != vector").count() == 0
    [row] = spark.sql(
        "SELECT sisg_vector('orchestar') AS unseen, sisg_vector(NULL) AS null"
    ).collect()
    np.testing.assert_array_equal(row.unseen, model.vectors(["orchestar"])[0])
    assert row.null is None
