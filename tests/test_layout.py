"""What the source imports. `lint-imports` checks the layers, as pyproject.toml lists them."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def imports():
    """Yield each file with each dotted name that it imports, inside functions too."""
    for path in sorted((ROOT / "bayescycle").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT / "bayescycle"), (start + alias.name).split(".")


def test_no_modules_import_each_other():
    """Imports inside functions, and those for types alone, count too."""
    graph = grimp.build_graph("bayescycle", cache_dir=None)
    imported = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imported).static_order())) > 100


def test_the_dependencies_are_what_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["anndata"]]
    declared = {re.match(r"[\w-]+", line)[0] for line in required}
    modules = {name[0] for _, name in imports()} - sys.stdlib_module_names - {"bayescycle"}
    owners = packages_distributions()
    assert {owners[module][0].lower().replace("_", "-") for module in modules} == declared
