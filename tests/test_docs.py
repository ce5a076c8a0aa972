import re

from sisg_spark.cli.options import default_of
from sisg_spark.cli.train import JOB_RULES
from sisg_spark.settings import RULES, flag
from tests.support.commands import PROJECT


def settings_table():
    rows = ["| flag | default | |", "|---|---|---|"]
    for name, rule in (JOB_RULES | RULES).items():
        values = f" Takes {rule.describe()}." if rule.choices or rule.most else ""
        rows.append(f"| `{flag(name)}` | {default_of(rule) or ''} | {rule.help}{values} |")
    return "\n".join(rows)


def test_the_reference_lists_the_settings_as_they_are_declared():
    table = settings_table()
    assert table in (PROJECT / "docs" / "settings.md").read_text(), f"It should be:\n{table}"


def test_links_lead_somewhere():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [heading.replace(" ", "-") for heading in headings]
