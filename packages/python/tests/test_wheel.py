"""The wheel, as a user gets it."""

import os
import shutil
import subprocess
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import tollgate
from support import ROOT

PROGRAM = """
import tollgate, tollgate.asgi
with tollgate.Gate("sqlite:state.db").guard("backup", lock="backup")() as permit:
    print(permit.fence > 0)
"""


def test_it_installs_and_runs_with_nothing_else(tmp_path):
    [built] = Path(os.environ["TOLLGATE_TEST_PACKAGES"], "python").iterdir()
    wheel = shutil.copy(built, tmp_path)
    assert "-abi3-manylinux" in wheel
    venv.create(tmp_path / "env", with_pip=True)

    def python(*arguments):
        only_the_environment = {"PATH": str(tmp_path / "env/bin")}
        command = ["python", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=only_the_environment, text=True)

    python("-m", "pip", "install", "--no-index", wheel)
    assert python("-c", PROGRAM) == "True\n"


def test_the_tests_use_the_installed_package_and_it_has_its_types():
    folder = Path(tollgate.__file__).parent
    assert not folder.is_relative_to(ROOT / "packages")
    assert (folder / "py.typed").exists()
    assert (folder / "_native.pyi").exists()


def test_each_integration_is_an_extra_that_allows_the_tested_version():
    wheel = metadata.distribution("tollgate-rs")
    assert wheel.metadata.get_all("Provides-Extra") == ["asgi", "celery", "httpx", "httpx2"]
    requirements = [Requirement(line) for line in wheel.requires]
    assert [requirement.name for requirement in requirements] == ["celery", "httpx", "httpx2"]
    for requirement in requirements:
        assert str(requirement.marker) == f'extra == "{requirement.name}"'
        assert metadata.version(requirement.name) in requirement.specifier
