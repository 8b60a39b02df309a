"""Puts the native module, the manual and the notices into the wheel.

Cargo builds the module, unless TOLLGATE_NATIVE_MODULE names a build that is there already.
"""

import json
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
WHERE_THE_MANUAL_IS = (
    "This is `python.md` of the manual, which is installed with its links in `tollgate/docs`.\n\n"
)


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


class Description(MetadataHookInterface):
    """A description is shown apart from the wheel's files, where no relative link can work."""

    def update(self, metadata: dict[str, Any]) -> None:
        """Describe the wheel by its page of the manual, with each link as plain text."""
        page = Path(self.root, "README.md").read_text(encoding="utf-8")
        text = re.sub(r"\[([^][]+)\]\([\w/-]+\.md[^)]*\)", r"\1", page)
        metadata["readme"] = {"content-type": "text/markdown", "text": WHERE_THE_MANUAL_IS + text}


class Contents(BuildHookInterface[Any]):
    """The wheel serves every CPython from 3.11 on, through the stable ABI."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the module and the documents, and tag the wheel for this platform."""
        module = os.environ.get("TOLLGATE_NATIVE_MODULE") or build_native_module(self.root)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["force_include"][module] = "tollgate/_native.abi3.so"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform}"
        build_data["force_include"].update(self._write_documents())

    def _write_documents(self) -> dict[str, str]:
        """Give each one's path here, and its path in the wheel."""
        self._scratch = tempfile.TemporaryDirectory()
        manual, notices = Path(self._scratch.name, "docs"), Path(self._scratch.name, "THIRD-PARTY")
        subprocess.run([SCRIPTS / "copy-manual", manual], check=True)
        command = [str(SCRIPTS / "third-party-notices"), "tollgate-python"]
        notices.write_bytes(subprocess.check_output(command))
        licences = f"tollgate_rs-{self.metadata.version}.dist-info/licenses"
        return {str(manual): "tollgate/docs", str(notices): f"{licences}/THIRD-PARTY"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the documents' folder."""
        self._scratch.cleanup()
