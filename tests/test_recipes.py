"""The recipes of the manual, run in order."""

import re

from tests.support.commands import PROJECT


def test_every_recipe_runs(spark, model_path, monkeypatch, capsys):
    names = ["Cello bow 4/4", "cello bows 4/4", "Onion skillet", "anchor"]
    scope = {
        "spark": spark,
        "products": spark.createDataFrame(list(enumerate(names)), "id int, name string"),
        "offers": spark.createDataFrame([("onoin skilet",)], "title string"),
    }
    monkeypatch.chdir(model_path.parent)
    page = (PROJECT / "docs" / "recipes.md").read_text()
    outputs = []
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code.replace(".show()", ".show(truncate=False)"), scope)
        outputs.append(capsys.readouterr().out)

    _, matches, duplicates, search, features = outputs  # The first block only registers.
    assert "onoin skilet|Onion skillet" in matches
    assert "Cello bow 4/4|cello bows 4/4" in duplicates
    assert "[{0, " in search
    assert "features" in features
