"""A build hook that takes the client's files from the repository, so that there is no second copy of them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SOURCES = ("bayesd/__init__.py", "bayesd/py.typed", "bayesd/client")


class Sources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_unpacked_sdist = (here / "PKG-INFO").exists()
        root = here if is_unpacked_sdist else here.parents[1]
        build_data["force_include"] |= {str(root / source): source for source in _SOURCES}
