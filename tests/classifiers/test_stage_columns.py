import pytest

from sisg_spark import UsageError
from sisg_spark.ml import TextClassifierModel


def test_no_column_is_replaced_by_an_output_in_another_case(spark, router):
    leads = spark.sql("SELECT 'a cello' AS text, 0.3 AS Probability")
    with pytest.raises(UsageError, match="probability already exists"):
        TextClassifierModel(str(router)).setInputCol("text").transform(leads)
