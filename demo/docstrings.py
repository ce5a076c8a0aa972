"""Write the English in the docstrings of this Python's libraries to a file, a paragraph a line."""

import re
import sys
import sysconfig
from pathlib import Path

DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
PROSE = re.compile(r"\b(?:the|of|to|is|and|for|be|if|with)\b")

libraries = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}
paragraphs = set()
for library in libraries:
    for file in library.rglob("*.py"):
        if not {"site-packages", "test", "tests"} & set(file.relative_to(library).parts):
            for docstring in DOCSTRING.findall(file.read_text("utf-8", "ignore")):
                paragraphs.update(
                    " ".join(text.split()) for text in re.split(r"\n\s*\n", docstring)
                )

english = sorted(text for text in paragraphs if PROSE.search(text) and ">>>" not in text)
Path(sys.argv[1]).write_text("\n".join(english), "utf-8")
print(f"Collected {len(english):,} paragraphs from the docstrings of the installed packages.")
