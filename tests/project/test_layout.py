"""Test files stay independent: what they share is in tests/support or a conftest.py."""

import ast

import pytest

from support.harness import ROOT


def imported_test_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            dotted = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            yield from (name for name in ".".join(dotted).split(".") if name.startswith("test_"))


@pytest.mark.parametrize("statement", [
    "import test_a as a", "from test_a import b", "from tests.record import test_a",
    "from . import test_a", "def f():\n    import tests.record.test_a",
])
def test_the_check_finds_each_form_of_import(statement):
    assert list(imported_test_modules(statement)) == ["test_a"]


def test_nothing_imports_a_test_file():
    assert [(str(path.relative_to(ROOT)), name) for path in ROOT.glob("tests/**/*.py")
            for name in imported_test_modules(path.read_text())] == []
