"""Where a gate finds its store and policy, and what it logs."""

import logging

import pytest

import tollgate
from support import BUILT

POLICY = """
store = "sqlite:state.db"
namespace = "shop"

[rate_limits.stripe]
limits = "1/hour"
algorithm = "sliding"

[guards.refund]
lock = "order:{order_id}"
rate_limit = "stripe"
"""


@pytest.fixture
def policy(tmp_path):
    file = tmp_path / "policy.toml"
    file.write_text(POLICY, encoding="utf-8-sig", newline="\r\n")
    return file


def test_with_no_settings_it_shares_the_commands_store(spawn):
    with tollgate.Gate().guard("backup", lock="backup")():
        assert spawn(BUILT / "tollgate", "run", "--lock", "backup", "--", "true").finish() == 75


def test_it_finds_the_commands_policy(policy, monkeypatch, spawn):
    monkeypatch.setenv("TOLLGATE_CONFIG", str(policy))
    run = ("run", "--guard", "refund", "--input", "order_id=1", "--", "true")
    assert spawn(BUILT / "tollgate", *run).finish() == 0
    refund = tollgate.Gate().guard("refund")
    assert (refund.inputs, refund(order_id=2).check().key) == (("order_id",), "stripe")


def test_a_url_makes_it_ignore_the_environment(policy, monkeypatch):
    monkeypatch.setenv("TOLLGATE_CONFIG", str(policy))
    monkeypatch.setenv("TOLLGATE_NAMESPACE", "other")
    assert tollgate.Gate("memory:").namespace == "tollgate"
    assert tollgate.Gate("memory:", policy=policy).namespace == "shop"


def test_a_clock_keeps_a_test_off_the_policys_store(policy, clock):
    with tollgate.Gate(policy=policy, clock=clock).guard("refund")(order_id=1):
        assert not (policy.parent / "state.db").exists()


def test_a_wrong_setting_is_named(policy):
    with pytest.raises(tollgate.InvalidInput, match=r"missing\.toml"):
        tollgate.Gate(policy=policy.parent / "missing.toml")
    with pytest.raises(tollgate.InvalidInput, match='did you mean "refund"'):
        tollgate.Gate(policy=policy).guard("refnd")
    with pytest.raises(tollgate.InvalidInput, match="unknown kind of store") as error:
        tollgate.Gate("mysql://user:hunter2@127.0.0.1/db")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("blank", [None, "", " "])
@pytest.mark.parametrize("setting", ["store", "namespace", "policy"])
def test_an_unset_variable_does_not_stand_for_the_default(setting, blank):
    with pytest.raises(tollgate.InvalidInput, match=f"{setting}: it has no value.*leave it out"):
        tollgate.Gate(**{setting: blank})


def test_a_lost_lease_is_a_warning(gate, clock, caplog):
    with pytest.raises(tollgate.LeaseLost), gate.guard("refund", lock="100%s")():
        clock.jump(61)
    [record] = caplog.records
    assert (record.name, record.levelname) == ("tollgate", "WARNING")
    assert "lost" in record.getMessage()
    assert record.tollgate["guard"] == "refund"


def test_verdicts_are_logged_while_the_level_is_debug(gate, caplog):
    refund = gate.guard("refund", lock="k")
    with caplog.at_level(logging.DEBUG, "tollgate"), refund():
        pass
    assert "admitted" in caplog.text
    caplog.clear()
    with refund():
        pass
    assert not caplog.records
