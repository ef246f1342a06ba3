"""Run the tutorials, and photograph the top of each report for the manual. It needs Chromium on the PATH.

python tools/pictures.py [NAME ...]
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from io import BytesIO
from pathlib import Path

from manual import EXAMPLES, ROOT, cells
from PIL import Image
from playwright.sync_api import sync_playwright

WINDOW = {"width": 1000, "height": 760}


def run(example: Path) -> dict:
    """Run a tutorial's code in the current folder, and give the names that it defined."""
    names = {"__name__": "example"}
    for kind, text in cells(example):
        if kind == "code":
            exec(compile(text, example.name, "exec"), names)
    return names


def photograph(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=WINDOW)
        page.goto(report.as_uri())
        Image.open(BytesIO(page.screenshot())).convert("RGB").quantize(128).save(picture, optimize=True)


if __name__ == "__main__":
    for example in EXAMPLES:
        if sys.argv[1:] and example.stem not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            run(example)
            report = Path(folder, "report", "report.html")
            if report.exists():
                photograph(report, ROOT / "docs" / "pictures" / f"{example.stem}.png")
