"""All that is public is kept for good, so it changes only on purpose."""

import difflib
import os

from public_api import listing
from support import ROOT

SNAPSHOT = ROOT / "packages/python/public-api.txt"
ACCEPT = "TOLLGATE_TEST_ACCEPT=1 scripts/test-package python tests/test_public_api.py"


def test_the_public_api_is_that_of_its_snapshot():
    installed = listing()
    if os.environ.get("TOLLGATE_TEST_ACCEPT"):
        SNAPSHOT.write_text(installed)
    before, after = SNAPSHOT.read_text().splitlines(), installed.splitlines()
    diff = "\n".join(difflib.unified_diff(before, after, "snapshot", "installed", lineterm=""))
    assert not diff, f"{diff}\nTo accept the change, run `{ACCEPT}` and commit the snapshot."
