"""A MkDocs hook that makes a page of each tutorial in ``examples/``, and of the changelog.

The Markdown files link to the examples themselves, so that they also read well in the repository.
"""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("examples/*.ipynb")])


def cells(example: Path) -> list[tuple[str, str]]:
    """The kind, ``markdown`` or ``code``, and the text of each cell of a notebook, or of a ``# %%`` script."""
    text = example.read_text(encoding="utf-8")
    if example.suffix == ".ipynb":
        return [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
    found = []
    for part in re.split(r"^# %%", text, flags=re.M)[1:]:
        mark, _, body = part.partition("\n")
        if "[markdown]" in mark:
            found.append(("markdown", re.sub(r"^# ?", "", body, flags=re.M).strip()))
        else:
            found.append(("code", body.strip()))
    return found


def tutorial(example: Path) -> str:
    parts = [text if kind == "markdown" else f"```python\n{text}\n```" for kind, text in cells(example)]
    parts.append(f"This page is `examples/{example.name}`. Run it in an empty folder.")
    return "\n\n".join(parts).replace("](../docs/", "](../")


def on_files(files: Files, config: Any) -> Files:
    for example in EXAMPLES:
        files.append(File.generated(config, f"tutorials/{example.stem}.md", content=tutorial(example)))
    for name in ("CHANGELOG", "CONTRIBUTING"):
        text = (ROOT / f"{name}.md").read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, f"{name.lower()}.md", content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    markdown = markdown.replace("](../CONTRIBUTING.md", "](contributing.md")
    return re.sub(r"\.\./examples/(\w+)\.(py|ipynb)\)", r"tutorials/\1.md)", markdown)
