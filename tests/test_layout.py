"""What the source imports: packages above it, and the declared dependencies."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = [
    *("__version__", "errors", "arrays", "family", "parallel", "compiling"),
    *("data", "curves", "noise", "inference", "linear", "plots", "storage"),
    *("periods", "mixture", "loading", "studies", "report", "cli"),
    *("__main__", "__init__"),
]


def imports():
    """Yield each file with each dotted name that it imports, inside functions too."""
    for path in sorted((ROOT / "bayescycle").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(ROOT / "bayescycle"), (start + alias.name).split(".")


def test_imports_point_only_up_the_list_of_packages():
    def place(name):
        return ORDER.index(name.removesuffix(".py"))

    downward = [
        f"{path} imports {'.'.join(name)}"
        for path, name in imports()
        if name[0] == "bayescycle" and place([*name, "__init__"][1]) > place(path.parts[0])
    ]
    assert downward == []


def test_the_dependencies_are_what_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["anndata"]]
    declared = {re.match(r"[\w-]+", line)[0] for line in required}
    modules = {name[0] for _, name in imports()} - sys.stdlib_module_names - {"bayescycle"}
    owners = packages_distributions()
    assert {owners[module][0].lower().replace("_", "-") for module in modules} == declared
