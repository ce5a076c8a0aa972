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
    page, shown = (PROJECT / "docs" / "recipes.md").read_text(), []
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(code.replace(".show()", ".show(truncate=False)"), scope)
        shown.append(capsys.readouterr().out)
    wanted = ["onoin skilet|Onion skillet", "Cello bow 4/4|cello bows 4/4", "[{0, "]
    wanted += ["the cello and the piano", "features"]
    for text, output in zip(wanted, shown[1:], strict=True):
        assert text in output
