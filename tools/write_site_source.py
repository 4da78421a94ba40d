"""Gathers what Zensical builds the site from. The README is the first page, and its tables of pages are the menu."""

from __future__ import annotations

import re
import shutil
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def front_page() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return readme.replace("](docs/examples)", "](examples.md)").replace("](docs/", "](")


def examples_page() -> str:
    scripts = sorted(ROOT.glob("docs/examples/*.py"))
    shown = (f"## {script.name}\n\n```python\n{script.read_text(encoding='utf-8')}```" for script in scripts)
    return "\n\n".join(["# Examples", *shown])


def menu() -> str:
    lines = ["- [tyval](index.md)"]
    for section, rows in re.findall(r"(?m)^\| ([^|\n]+) \| Topic \|\n((?:\|.*\n)+)", front_page()):
        lines += [f"- {section}", *(f"    - {link}" for link in re.findall(r"(?m)^\| (\[.+?\]\(.+?\))", rows))]
    return "\n".join(lines)


if __name__ == "__main__":
    source = ROOT / tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["docs_dir"]
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(ROOT / "docs", source, ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in ("index.md", front_page()), ("examples.md", examples_page()), ("SUMMARY.md", menu()):
        (source / name).write_text(text, encoding="utf-8")
