"""MkDocs hooks. The README is the site's first page, and its tables of pages are the navigation."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from mkdocs.structure.files import File, Files

if TYPE_CHECKING:
    from mkdocs.config.defaults import MkDocsConfig

ROOT = Path(__file__).parent.parent


def front_page() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return readme.replace("](docs/examples)", "](examples.md)").replace("](docs/", "](")


def examples_page() -> str:
    scripts = sorted(ROOT.glob("docs/examples/*.py"))
    shown = (f"## {script.name}\n\n```python\n{script.read_text(encoding='utf-8')}```" for script in scripts)
    return "\n\n".join(["# Examples", *shown])


def on_config(config: MkDocsConfig) -> None:
    config.nav = [{"tyval": "index.md"}]
    tables = re.findall(r"(?m)^\| ([^|\n]+) \| Topic \|\n((?:\|.*\n)+)", front_page())
    for section, rows in tables:
        pages = re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\)", rows)
        config.nav.append({section: [{title: page} for title, page in pages]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, text in ("index.md", front_page()), ("examples.md", examples_page()):
        files.append(File.generated(config, name, content=text))
