"""The bridge's scenarios, through the blocking methods and through their twins for asyncio."""

import asyncio
import json
import keyword
from types import SimpleNamespace

import pytest

import tollgate
from support import PATIENCE, ROOT

SCENARIOS = {
    name: steps
    for file in sorted((ROOT / "crates/bridge/scenarios").glob("*.json"))
    for name, steps in json.loads(file.read_bytes()).items()
}
assert SCENARIOS

NOT_ARGUMENTS = {"as", "do", "gives", "later", "permit", "raises", "says", "scope", "until"}
PROPERTIES = [name for name, it in vars(tollgate.Permit).items() if isinstance(it, property)]


def in_python(name):
    return f"{name}_" if keyword.iskeyword(name) else name


def filled_in(value, kept):
    if isinstance(value, dict):
        return {name: filled_in(item, kept) for name, item in value.items()}
    if isinstance(value, list):
        return [filled_in(item, kept) for item in value]
    if not isinstance(value, str) or not value.startswith("$") or value == "$any":
        return value
    name, _, field = value[1:].partition(".")
    return getattr(kept[name], field) if field else kept[name]


def matches(pattern, actual):
    if pattern == "$any":
        return actual is not None
    if isinstance(pattern, dict):
        fields = (getattr(actual, in_python(name)) for name in pattern)
        return all(map(matches, pattern.values(), fields))
    if isinstance(pattern, list):
        return len(pattern) == len(actual) and all(map(matches, pattern, actual))
    if isinstance(actual, bytes):
        return pattern == actual.decode()
    return pattern == actual and isinstance(pattern, bool) == isinstance(actual, bool)


class Blocking:
    async def ask(self, target, method, arguments):
        return await asyncio.to_thread(getattr(target, method), **arguments)

    async def leave(self, permit, error):
        with permit:
            if error:
                raise error


class Async:
    async def ask(self, target, method, arguments):
        return await getattr(target, f"{method}_async")(**arguments)

    async def leave(self, permit, error):
        async with permit:
            if error:
                raise error


async def leave(style, permit, by):
    error = {"return": None, "error": ValueError(), "interruption": asyncio.CancelledError()}[by]
    try:
        await style.leave(permit, error)
    except BaseException as raised:
        if raised is not error:
            raise
    else:
        assert error is None


def call_of(gate, arguments):
    if "paused" in arguments:
        return gate.resume(arguments["paused"])
    call = gate.guard(arguments["guard"])(**arguments.get("inputs", {}))
    for option in arguments.keys() & {
        "wait",
        "priority",
        "ticket",
        "fingerprint",
        "owner",
        "label",
    }:
        call = getattr(call, option)(arguments[option])
    return call


async def carry_out(style, gate, step):
    gate = gate.scoped(step["scope"]) if "scope" in step else gate
    arguments = {in_python(name): step[name] for name in step.keys() - NOT_ARGUMENTS}
    match method := step["do"]:
        case "guard" | "register_rate_limit" | "register_semaphore":
            return getattr(gate, method)(step["name"], **step["fields"])
        case "acquire" | "check":
            return await style.ask(call_of(gate, arguments), method, {})
        case "issue" | "due":
            return await style.ask(gate.guard(step["guard"]), method, step.get("inputs", {}))
        case "look":
            return SimpleNamespace(**{name: getattr(step["permit"], name) for name in PROPERTIES})
        case "fence_of" | "set_note" | "set_result" | "set_exit_code":
            return getattr(step["permit"], method)(**arguments)
        case "leave":
            return await leave(style, step["permit"], step["by"])
        case "await":
            return await step["step"]
    return await style.ask(step.get("permit", gate), method, arguments)


async def outcome(style, gate, step):
    """Give the step's result, and whether that is as it expects."""
    try:
        result, raised = await carry_out(style, gate, step), None
    except tollgate.Error as error:
        result, raised = error, type(error).__name__
    is_expected = raised == step.get("raises") and step.get("says", "") in str(result)
    return result, is_expected and ("gives" not in step or matches(step["gives"], result))


async def run(style, gate, steps):
    kept = {}
    for written in steps:
        step = filled_in(written, kept)
        if step.get("later"):
            kept[step["as"]] = asyncio.create_task(carry_out(style, gate, step))
            continue
        async with asyncio.timeout(PATIENCE):
            result, is_expected = await outcome(style, gate, step)
            while step.get("until") and not is_expected:
                await asyncio.sleep(0.01)
                result, is_expected = await outcome(style, gate, step)
        assert is_expected, f"{written} gave {result!r}"
        kept[step.get("as")] = result


@pytest.mark.parametrize("style", [Blocking, Async])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, style, open_gate, any_url):
    asyncio.run(run(style(), open_gate(any_url), SCENARIOS[name]))
