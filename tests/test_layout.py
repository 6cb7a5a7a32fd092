"""The shape of the Python package."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import covey

ROOT = Path(covey.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in [*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]
}


def imported_by(path):
    """covey's modules, wherever in the file they are imported."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            members = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {member if member in MODULES else node.module for member in members}
    return found & MODULES.keys()


def test_no_import_cycle():
    imports = {name: imported_by(path) for name, path in MODULES.items()}
    assert "covey._reports.charts" in imports["covey._reports.silhouette"]  # a local import
    # A cycle raises an error that lists it.
    assert set(TopologicalSorter(imports).static_order()) == MODULES.keys()
