"""Every example runs, and prints what it says."""

import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import covey

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "page"}
    for kind, code in re.findall(r"```(python|pycon)\n(.*?)```", text, re.DOTALL):
        if kind == "python":
            exec(code, names)
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            names = example.globs
    plt.close("all")
    links = re.findall(r"\]\(([^#):]+)[#)]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_docstrings():
    modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(covey.__path__, "covey.")]
    results = [doctest.testmod(module, optionflags=FLAGS) for module in modules]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("photo_palette", "273,280 pixels"),
        ("segment_table", "Best: k=3"),
        ("gps_hot_spots", "3 hot spots"),
        ("mixed_customers", "Best: k=3"),
        ("batch_of_stores", "groups fitted"),
    ],
)
def test_example(name, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    assert expected in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
