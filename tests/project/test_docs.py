"""The documentation's examples run, and its generated pages are current."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from doctests import check_examples

import tyval as tv
from tyval._tools.cli import COMMANDS, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ARGUMENTS = {"attention.py": ["--tokens", "32", "--rounds", "1"], "airports.py": ["--rows", "100000"]}


def blocks(page, language):
    """The first line's number and the text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(rf"^```{language}\n(.*?)^```", text, re.M | re.S):
        yield text.count("\n", 0, match.start(1)), match[1]


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page, "pycon"))], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for line, text in blocks(page, "pycon"):
        names = check_examples(text, names, page, line)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs/command-line.md", ROOT / "docs/files.md"], ids=lambda page: page.name
)
def test_command_examples(page, tmp_path, monkeypatch, capsys):
    """`$ cat FILE` makes the file that it shows, and `$ tyval ...` must print what follows it."""
    monkeypatch.chdir(tmp_path)
    examples = [example for _, text in blocks(page, "console") for example in re.split(r"(?m)^\$ ", text)[1:]]
    assert examples
    for example in examples:
        command, _, shown = example.partition("\n")
        program, *arguments = shlex.split(command)
        if program == "cat":
            Path(*arguments).write_text(shown, encoding="utf-8")
        else:
            main(arguments)
            printed = capsys.readouterr()
            assert printed.err + printed.out == shown, command


@pytest.mark.parametrize("script", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda script: script.name)
def test_scripts(script):
    command = [sys.executable, "-W", "error::RuntimeWarning", script, *ARGUMENTS.get(script.name, [])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_the_billing_rule_equals_exact_arithmetic():
    rule = tv.compile(runpy.run_path(str(ROOT / "docs/examples/billing.py"))["RULE"])
    units, price = 2**63 + 1, 7_000_001
    bill = rule({"customer": "x", "usage": {"units": units}, "plan": {"nanos_per_thousand": price, "percent_off": 3}})
    assert bill["cents"] == (units * price // 1000 * 97 // 100 + 5 * 10**6) // 10**7


def test_generated_pages_are_current():
    for name, page in runpy.run_path(str(ROOT / "tools/write_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page(), f"{name} is stale; run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_name_and_command_is_mentioned():
    readme, manual = PAGES[0].read_text(encoding="utf-8"), "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in tv.__all__ if not re.search(rf"\b{name}\b", manual)] == []
    assert [name for name in COMMANDS if f"tyval {name}" not in manual] == []
