"""The examples of the manual's pages on tasks, run in order."""

import re

import pytest

from tests.support.commands import PROJECT

NAMES = ["Cello bow 4/4", "cello bows 4/4", "Onion skillet", "anchor"]
CUSTOMERS = [
    (0, "Zoë Martin", "4 Quai Voltaire", "fr"),
    (1, "Zoe Martin", "4 Quai Voltair", "fr"),
    (2, "Anton Weber", "9 Ringstrasse", "at"),
]


@pytest.fixture
def outputs_of(spark, model_path, monkeypatch, capsys):
    def outputs_of(page):
        scope = {
            "spark": spark,
            "products": spark.createDataFrame(list(enumerate(NAMES)), ["id", "name"]),
            "offers": spark.createDataFrame([("onoin skilet",)], ["title"]),
            "customers": spark.createDataFrame(CUSTOMERS, ["id", "name", "street", "country"]),
            "accounts": spark.createDataFrame(
                [("A. Weber", "Ringstr. 9", "at")], ["holder", "address", "nation"]
            ),
        }
        monkeypatch.chdir(model_path.parent)
        outputs = []
        text = (PROJECT / "docs" / page).read_text()
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(code.replace(".show()", ".show(truncate=False)"), scope)
            outputs.append(capsys.readouterr().out)
        return outputs

    return outputs_of


def test_every_recipe_runs(outputs_of):
    [features] = outputs_of("recipes.md")
    assert "features" in features


@pytest.mark.slow
def test_every_example_of_matching_runs(outputs_of):
    _, texts, records, duplicates, search = outputs_of("matching.md")  # The first only registers.
    assert "onoin skilet|Onion skillet" in texts
    assert "A. Weber|Anton Weber" in records
    assert re.search(r"\[Zo. Martin, Zo. Martin\]", duplicates)
    assert "[{0, " in search
