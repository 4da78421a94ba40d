"""Redraws the two pictures of audits in docs/. It downloads MiniLM, and needs Chromium."""

import contextlib
import runpy
import subprocess
import tempfile
from pathlib import Path

import tyval as tv

ROOT = Path(__file__).resolve().parents[1]


def draw(report: tv.Audit, name: str, height: int) -> None:
    (page := Path("page.html").resolve()).write_text(report.to_html(), encoding="utf-8")
    # The page is our own, and Chromium's sandbox does not start in most containers.
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        f"--user-data-dir={Path.cwd() / 'profile'}",
    ]
    picture = [f"--window-size=1400,{height}", f"--screenshot={ROOT / 'docs' / name}"]
    subprocess.run([*browser, *picture, page.as_uri()], check=True, capture_output=True)


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    runpy.run_path(str(ROOT / "tools/fetch_minilm.py"))
    draw(tv.audit("minilm.safetensors", "f8e4m3fn"), "audit.png", 640)
    by_row = tv.Scheme("i8", scale="channel")
    chosen = tv.audit("minilm.onnx", weights="i8", activations=by_row, inputs="sentences.npz", budget=64_000_000)
    draw(chosen, "layers.png", 710)
