"""What a notebook shows: a bar that moves in place, and facts as a table."""

import sys
from collections.abc import Mapping
from html import escape
from typing import Any

from sisg_spark.display.progress import Status
from sisg_spark.display.tables import printable


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class NotebookBar:
    def __init__(self) -> None:
        self._shown: Any = None

    def show(self, status: Status) -> None:
        text = f"{status.done:.0%}  {status.text}"
        html = f'<progress value="{status.done:.3f}"></progress> {escape(text)}'
        content = {"text/plain": text, "text/html": html}
        if self._shown:
            self._shown.update(content, raw=True)
        else:
            self._shown = sys.modules["IPython"].display.display(content, raw=True, display_id=True)


def html_facts(facts: Mapping[str, object]) -> str:
    cells = ([escape(printable(str(cell))) for cell in fact] for fact in facts.items())
    rows = (
        f'<tr><th>{name}</th><td style="text-align: left">{value}</td></tr>'
        for name, value in cells
    )
    return f"<table>{''.join(rows)}</table>"
