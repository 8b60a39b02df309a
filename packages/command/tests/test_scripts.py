"""What the build's scripts ask of a host that has next to nothing."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[3] / "scripts"
FAKE_MICROMAMBA = """
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
touch "$2/bin/node" "$2/bin/npm"
"""


@pytest.fixture
def programs(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ["bash", "dirname", "ln", "mkdir", "rm", "sort", "touch"]:
        (folder / name).symlink_to(shutil.which(name))
    return folder


def fake(program, code):
    program.write_text(f"#!/bin/sh\n{code}\n")
    program.chmod(0o755)


def run(programs, *command):
    env = {"PATH": programs}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("package", "own"),
    [("command", "python3-venv"), ("python", "python3-venv"), ("node", "curl"), ("ruby", "ruby")],
)
def test_a_build_asks_for_nothing_that_only_tests_need(package, own, programs):
    asked = run(programs, SCRIPTS / "install-packages", package).stderr
    assert asked == f"Install these, then run again: build-essential jq {own}\n"


@pytest.mark.parametrize(
    ("version", "is_kept"),
    [(None, False), ("v18.20.4", False), ("v20.4.0", False), ("v20.5.0", True), ("v22.1.0", True)],
)
def test_a_node_that_is_too_old_or_missing_is_replaced(version, is_kept, programs, tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(SCRIPTS / "path-with-node", tmp_path / "scripts")
    fake(programs / "micromamba", FAKE_MICROMAMBA)
    if version:
        fake(programs / "node", f"echo {version}")
        fake(programs / "npm", "")
    first = Path(run(programs, script).stdout.strip().split(":")[0])
    assert (first == programs) == is_kept
    assert (first / "node").exists() and (first / "npm").exists()
