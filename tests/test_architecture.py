"""The packages keep the order that the architecture page gives them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text()
ORDER = ["errors", *re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE)]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_page_lists_every_package():
    packages = {path.parent.name for path in ROOT.glob("plmetrics/*/__init__.py")}
    assert packages == set(ORDER[1:])


@pytest.mark.parametrize("package", ORDER[1:])
def test_a_package_imports_only_from_those_before_it(package):
    later = set(ORDER[ORDER.index(package) + 1 :])
    for path in (ROOT / "plmetrics" / package).rglob("*.py"):
        used = {
            name.split(".")[1] for name in imported_names(path) if name.startswith("plmetrics.")
        }
        assert not used & later, path


def test_nothing_private_is_imported_from_polars():
    for path in ROOT.glob("plmetrics/**/*.py"):
        assert not [name for name in imported_names(path) if re.match(r"polars.*\._", name)], path
