"""The tarball, the Debian package and the wheel, as a user gets them."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PACKAGES = Path(os.environ["TOLLGATE_TEST_PACKAGES"], "command")
ROOT = HERE.parents[2]
[VERSION] = re.findall(r'(?m)^version = "(.+)"$', (ROOT / "Cargo.toml").read_text())
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert ran.returncode == 0, ran.stderr
    return ran


def package(pattern):
    [found] = PACKAGES.glob(pattern)
    return found


def dpkg(root, *arguments):
    forced = ["--force-not-root", "--force-script-chrootless", f"--log={root}/log"]
    return run("dpkg", f"--root={root}", *forced, *arguments, env={"PATH": PATH})


def from_tarball(folder):
    tarball = package(f"tollgate-{VERSION}-*-linux.tar.gz")
    page = (ROOT / "docs/install.md").read_text(encoding="utf-8")
    [flags] = re.findall(r"tar xzf \S+ (.+) -C /usr/local", page)
    run("tar", "xzf", tarball, *flags.split(), "-C", folder)
    return folder


def install_debian_package(root):
    (root / "var/lib/dpkg").mkdir(parents=True)
    return dpkg(root, "--install", package(f"tollgate_{VERSION}_*.deb"))


def from_debian_package(folder):
    assert "warning" not in install_debian_package(folder).stderr
    return folder / "usr"


def from_wheel(folder):
    venv.create(folder, with_pip=True)
    run(folder / "bin/pip", "install", "--no-index", package(f"tollgate_cli-{VERSION}-*.whl"))
    return folder


@pytest.mark.parametrize("install", [from_tarball, from_debian_package, from_wheel])
def test_it_installs_and_runs_a_job_once(install, tmp_path):
    prefix = install(tmp_path)
    place = {"cwd": tmp_path, "env": {"HOME": tmp_path, "PATH": f"{prefix}/bin:{PATH}"}}
    job = ["tollgate", "run", "--lock", "backup", "--once", "backup=1d", "--", "echo", "ran"]

    first, second = run(*job, **place), run(*job, **place)
    assert (first.stdout, first.stderr) == ("ran\n", "")
    assert second.stdout == "" and "once_done" in second.stderr

    share = prefix / "share"
    assert len(list(share.glob("man/man1/tollgate-run.1*"))) == 1
    assert len(list(share.glob("zsh/*/_tollgate"))) == 1
    for completions in ["bash-completion/completions/tollgate", "fish/*/tollgate.fish"]:
        assert "unsuspend" in next(share.glob(completions)).read_text()
    notices = (share / "doc/tollgate/THIRD-PARTY").read_text(encoding="utf-8")
    assert "==== tokio v" in notices and "GNU C Library" in notices
    assert "](" not in (share / "doc/tollgate/README.md").read_text(encoding="utf-8")


def test_the_tarball_keeps_a_link_to_the_manual_pages(tmp_path):
    (tmp_path / "man").mkdir()
    (tmp_path / "share").mkdir()
    (tmp_path / "share/man").symlink_to("../man")
    from_tarball(tmp_path)
    assert (tmp_path / "man/man1/tollgate.1").exists()


@pytest.mark.parametrize("copy", ["usr/local/bin/tollgate", "etc/systemd/system/tollgate.service"])
def test_the_debian_package_warns_of_a_copy_that_hides_its_own(copy, tmp_path):
    (tmp_path / copy).parent.mkdir(parents=True)
    (tmp_path / copy).touch()
    assert f"warning: /{copy} " in install_debian_package(tmp_path).stderr


def test_the_debian_copyright_names_every_licence(tmp_path):
    folder = from_debian_package(tmp_path) / "share/doc/tollgate"
    for name in ["LICENSE-APACHE", "LICENSE-MIT", "THIRD-PARTY"]:
        assert name in (folder / "copyright").read_text()
        assert (folder / name).exists()


def test_the_debian_package_has_a_unit_for_its_binary_and_leaves_the_policy(tmp_path):
    prefix = from_debian_package(tmp_path)
    unit = prefix / "lib/systemd/system/tollgate.service"
    assert "\nExecStart=/usr/bin/tollgate serve " in unit.read_text()
    policy = tmp_path / "etc/tollgate/config.toml"
    policy.write_text("")

    dpkg(tmp_path, "--purge", "tollgate")
    assert policy.exists()
    assert not unit.exists() and not (prefix / "bin/tollgate").exists()


@pytest.mark.parametrize("name", ["hosts.test", "dns.test"])
def test_it_finds_its_store_by_name_on_a_host_with_no_library(name, tmp_path):
    root = from_tarball(tmp_path)
    (root / "dev").mkdir()
    (root / "etc").mkdir()
    (root / "etc/hosts").write_text("127.0.0.1 hosts.test\n")
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    # Every lookup would end here, if the command tried to load the library of this source.
    (root / "etc/nsswitch.conf").write_text("hosts: myhostname [UNAVAIL=return] files dns\n")

    ran = run("unshare", "-Urmn", sys.executable, HERE / "bare_host.py", root, name)
    assert ran.stdout == f"tollgate {VERSION}\n"
