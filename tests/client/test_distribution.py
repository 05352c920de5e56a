"""`packaging/client` declares all that the client's source imports."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported_modules():
    for file in [ROOT / "bayesd/__init__.py", *ROOT.glob("bayesd/client/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_client_imports_only_itself_and_its_own_dependencies():
    project = tomllib.loads((ROOT / "packaging/client/pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = {re.fullmatch(r"([\w-]+)>=[\d.]+", each)[1].replace("-", "_") for each in project["dependencies"]}
    packages = {module.partition(".")[0] for module in imported_modules() if not module.startswith("bayesd.client")}
    # Arrow is used only where it happens to be installed.
    assert packages - sys.stdlib_module_names == declared | {"pyarrow"}
