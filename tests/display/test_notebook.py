import os

from jupyter_client.manager import run_kernel

from tests.support.commands import PROJECT

CELL = """
import sisg_spark
from sisg_spark.display.console import console_log
from tests.support.executors import Loop
with console_log():
    Loop().train({corpus!r}, {output!r}, sisg_spark.Settings(dim=20, epochs=3))
sisg_spark.load({output!r})
"""


def test_a_real_kernel_shows_one_moving_bar_and_a_readable_model(corpus, tmp_path):
    cell, messages = CELL.format(corpus=str(corpus), output=str(tmp_path / "<b>")), []
    with run_kernel(cwd=PROJECT, env=os.environ | {"IPYTHONDIR": str(tmp_path)}) as client:
        client.execute_interactive(cell, output_hook=messages.append, timeout=200)
    shown = [
        (m["msg_type"], m["content"]["data"]["text/html"])
        for m in messages
        if "data" in m["content"]
    ]
    (first, _), *updates, (last, model) = shown
    assert (first, {kind for kind, _ in updates}) == ("display_data", {"update_display_data"})
    assert updates[-1][1].startswith('<progress value="1.000">')
    assert last == "execute_result"
    assert "45, of 20 dimensions" in model
    assert "&lt;b&gt;" in model
