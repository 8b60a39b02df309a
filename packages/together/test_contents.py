"""What the wheel, the npm tarball and the gem carry beside their code."""

import os
import re
import shutil
from pathlib import Path

import pytest

PACKAGES = Path(os.environ["TOLLGATE_TEST_PACKAGES"])
BINDING_CRATES = {"python": "pyo3", "node": "napi", "ruby": "magnus"}


@pytest.fixture(params=BINDING_CRATES)
def language(request):
    return request.param


@pytest.fixture
def unpacked(language, tmp_path):
    [package] = (PACKAGES / language).iterdir()
    shutil.unpack_archive(package, tmp_path, "zip" if language == "python" else "tar")
    if language == "ruby":
        shutil.unpack_archive(tmp_path / "data.tar.gz", tmp_path)
    return tmp_path


def links_in(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)


def test_it_has_the_notices_of_its_own_crates(language, unpacked):
    [file] = unpacked.rglob("THIRD-PARTY")
    notices = file.read_text(encoding="utf-8")
    crates = set(re.findall(r"(?m)^==== (\S+) v", notices))
    assert "tokio" in crates
    assert crates & set(BINDING_CRATES.values()) == {BINDING_CRATES[language]}
    assert "GNU C Library" not in notices
    assert not re.search(r"(?m)^==== .*\s+^==== ", notices), "a crate has no notice"


def test_it_has_the_manual_and_no_dead_link(language, unpacked):
    pages = [*unpacked.rglob("*.md"), *unpacked.rglob("METADATA")]
    links = [page.parent / link for page in pages for link in links_in(page)]
    assert [link for link in links if not link.exists()] == []
    assert len(list(unpacked.rglob(f"docs/{language}.md"))) == 1
