"""Puts the command into the wheel, from the folder that TOLLGATE_COMMAND_TREE names."""

import os
import platform
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Command(BuildHookInterface[Any]):
    """The binary is static, so one wheel serves every Python and both C libraries."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the binary, its completions, manual pages and notices, and tag the wheel."""
        tree = Path(os.environ["TOLLGATE_COMMAND_TREE"])
        shared = [path for path in tree.glob("share/**/*") if path.is_file()]
        cpu = platform.machine()
        build_data["shared_scripts"] = {f"{tree}/bin/tollgate": "tollgate"}
        build_data["shared_data"] = {str(path): str(path.relative_to(tree)) for path in shared}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux2014_{cpu}.musllinux_1_1_{cpu}"
