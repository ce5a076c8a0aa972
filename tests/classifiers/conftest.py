import pytest

import sisg_spark
from tests.support import texts
from tests.support.executors import Loop


@pytest.fixture(scope="session")
def train_classifier(private_cache, tmp_path_factory):
    """Train on (text, labels) with no JVM, and return the model's folder."""

    def train_classifier(rows, executors=None, **settings):
        folder = tmp_path_factory.mktemp("classifier")
        file = texts.write_labelled(folder / "rows.txt", rows)
        settings = sisg_spark.Settings(supervised=True, **settings)
        (executors or Loop()).train(file, folder / "model", settings)
        return folder / "model"

    return train_classifier


@pytest.fixture(scope="session")
def router(train_classifier):
    return train_classifier(texts.labelled())


@pytest.fixture(scope="session")
def test_rows(tmp_path_factory):
    file = tmp_path_factory.mktemp("rows") / "test.txt"
    return texts.write_labelled(file, texts.labelled(200, seed=1))
