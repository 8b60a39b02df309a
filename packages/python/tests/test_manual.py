"""Runs the Python examples of the README, the guides and docs/python.md, on its own servers."""

import re
import runpy
import sys

import httpx
import pytest
from fastapi import FastAPI

import tollgate
from support import ROOT, until

PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
OTHER_PAGES = [ROOT / "README.md", *(ROOT / "docs/guides").glob("*.md")]
# The package's own page goes by its sections, and each other page by its file's name.
PARTS = {section.partition("\n")[0].strip("# "): section for section in PAGE.split("\n## ")} | {
    page.name: page.read_text(encoding="utf-8") for page in OTHER_PAGES
}
EXAMPLES = {
    name: code
    for name, text in PARTS.items()
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
}


@pytest.fixture
def example(own_redis, tmp_path, monkeypatch):
    """Writes the example of a section or a page to `shop.py`."""
    monkeypatch.chdir(tmp_path)

    def example(section, llm_url=""):
        code = EXAMPLES[section].replace("redis://localhost", own_redis.url)
        (tmp_path / "shop.py").write_text(code.replace("https://llm.example", llm_url))
        return "shop.py"

    return example


def test_every_example_has_a_test_here():
    assert "".join(PARTS.values()).count("```python") == len(EXAMPLES) == 11


def test_the_readmes_refund_shares_the_commands_default_store(example, capsys, tmp_path):
    runpy.run_path(example("README.md"))
    assert capsys.readouterr().out == "refunded\n"
    other = tollgate.Gate(f"sqlite:{tmp_path}/.local/state/tollgate/state.db")
    with other.guard("other", lock="order:42")(), pytest.raises(tollgate.Refused, match="order:42"):
        runpy.run_path(example("README.md"))


def test_the_first_takes_five_lines(example, capsys):
    runpy.run_path(example("Python"))
    assert (capsys.readouterr().out, EXAMPLES["Python"].count("\n")) == ("refunded 42\n", 5)


def test_guards_and_permits(example, capsys, own_redis):
    runpy.run_path(example("Guards and permits"))
    assert capsys.readouterr().out.startswith("exporting 2")
    keys = tollgate.Gate(own_redis.url, namespace="shop").status().keys
    assert [key.key for key in keys if key.period] == ["export:north", "export:south"]


def test_once_and_latest(example, capsys):
    runpy.run_path(example("Once and latest"))
    assert capsys.readouterr().out == "charging\nonce_done b'ch_1'\nsuperseded\nindexing\n"


def test_steering_a_fleet(example, capsys):
    gate = runpy.run_path(example("Steering a fleet"))["gate"]
    assert capsys.readouterr().out == "suspended their outage\n"
    assert [(control.key, control.limit) for control in gate.controls()] == [("bank", 4)]


def test_what_ran(example, capsys):
    runpy.run_path(example("What ran"))
    ran, overdue = capsys.readouterr().out.splitlines()
    assert ran.endswith(" success by hand 120 rows")
    assert overdue.startswith("report has not run for 2")


def test_celery(example, spawn, tmp_path):
    assert spawn(sys.executable, example("celery-tasks.md")).finish() == 0
    log = tmp_path / "worker.log"
    log.touch()
    worker = ("worker", "--concurrency", 2, "--without-mingle", "--logfile", log)
    spawn(sys.executable, "-m", "celery", "--quiet", "--app", "shop", *worker)
    until(lambda: "posted -200" in log.read_text())
    assert re.findall(r"posted (-?\d+)", log.read_text()) == ["500", "-200"]


def test_fastapi(example, serve):
    names = runpy.run_path(example("web-api.md"))
    url = serve(names["app"])
    answer = httpx.post(f"{url}/refunds/1")
    assert (answer.json()["fence"] > 0, answer.headers["ratelimit-limit"]) == (True, "100")
    with names["gate"].guard("refund")(order_id=1):
        refusal = httpx.post(f"{url}/refunds/1")
    assert (refusal.status_code, refusal.json()["reason"]) == (429, "lock_held")
    assert refusal.headers["retry-after"] == "1"

    @names["app"].post("/webhook")
    @names["gate"].guard("event", once={"key": "event", "retain": "1h"}).wraps
    async def webhook():
        return "handled"

    first, duplicate = (httpx.post(f"{url}/webhook") for _ in range(2))
    assert (first.json(), duplicate.status_code, duplicate.text) == ("handled", 200, "")


def test_idempotency_keys(example, serve, capsys):
    url = serve(runpy.run_path(example("idempotency-keys.md"))["app"])
    headers = {"authorization": "Bearer ann", "idempotency-key": "order-1"}
    first, second = (httpx.post(f"{url}/payments?cents=5", headers=headers) for _ in range(2))
    assert (first.json(), capsys.readouterr().out) == (second.json(), "charging 5\n")
    assert httpx.post(f"{url}/payments?cents=6", headers=headers).status_code == 422
    httpx.post(f"{url}/payments?cents=6", headers=headers | {"authorization": "Bearer bob"})
    assert capsys.readouterr().out == "charging 6\n"


def test_an_llm_client(example, serve, monkeypatch):
    provider, settled = FastAPI(), []
    provider.post("/v1/chat")(lambda: {"usage": {"total_tokens": 70}})
    settle = tollgate.Permit.settle

    def note_and_settle(permit, key, actual):
        settle(permit, key, actual)
        settled.append((key, actual))

    # The window may have ended by the time that the test could look at it.
    monkeypatch.setattr(tollgate.Permit, "settle", note_and_settle)
    runpy.run_path(example("llm-client.md", serve(provider)))
    assert settled == [("llm:tokens", 70)]


def test_testing_your_code(example):
    assert runpy.run_path(example("Testing your code"))["daily"]().check()
