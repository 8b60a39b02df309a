"""Puts the native module into the wheel.

Cargo builds it, unless TOLLGATE_NATIVE_MODULE names a build that is there already.
"""

import json
import os
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_native_module(folder: str) -> str:
    """Give the path of a fresh release build."""
    command = [
        "cargo",
        "build",
        "--locked",
        "--release",
        "--message-format=json-render-diagnostics",
    ]
    built = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    artifacts = [each for each in messages if each["reason"] == "compiler-artifact"]
    return str(artifacts[-1]["filenames"][0])


class NativeModule(BuildHookInterface[Any]):
    """The wheel serves every CPython from 3.11 on, through the stable ABI."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the module, and tag the wheel for this platform."""
        module = os.environ.get("TOLLGATE_NATIVE_MODULE") or build_native_module(self.root)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["force_include"][module] = "tollgate/_native.abi3.so"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform}"
