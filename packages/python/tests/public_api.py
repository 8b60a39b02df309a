"""Lists what the installed package makes public, one item a line."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import typing

import tollgate

PROTOCOLS = {"__init__", "__new__", "__call__", "__bool__", "__enter__", "__aenter__"}


def listing():
    inner = [module.name for module in pkgutil.iter_modules(tollgate.__path__, "tollgate.")]
    modules = map(importlib.import_module, ["tollgate", *(it for it in inner if "._" not in it)])
    lines = [
        line
        for module in modules
        for name in sorted(module.__all__)
        for line in describe(f"{module.__name__}.{name}", getattr(module, name))
    ]
    return "".join(f"{without_internals(line)}\n" for line in lines)


def without_internals(line):
    """A class may move between private modules, and a method gives what it has `Asked` for."""
    line = re.sub(r"\btollgate(\.[a-z]\w*)?\._\w+\.|\b(typing|collections\.abc)\.", "", line)
    return re.sub(r"-> Asked\[(.*)\]$", r"-> \1", line)


def describe(path, item):
    if inspect.isclass(item):
        yield from describe_class(path, item)
    elif inspect.isfunction(item):
        keyword = "async def" if inspect.iscoroutinefunction(item) else "def"
        signature = str(inspect.signature(item))
        # Only the package can call a constructor that takes a native object.
        if "._native." not in signature:
            yield f"{keyword} {path}{signature}"
    elif isinstance(item, property):
        yield f"property {path} -> {type_name(inspect.signature(item.fget).return_annotation)}"
    elif typing.get_origin(item):
        yield f"type {path} = {item}"
    elif not inspect.ismodule(item):
        yield f"attribute {path}"


def describe_class(path, cls):
    bases = [base.__name__ for base in cls.__mro__[1:-1] if not is_internal(base)]
    yield f"class {path}({', '.join(bases)})"
    members, hints = {}, {}
    for owner in filter(is_ours, reversed(cls.__mro__)):
        if owner is cls or is_internal(owner):
            members |= vars(owner)
            hints |= inspect.get_annotations(owner)
    if dataclasses.is_dataclass(cls):
        # Its fields say the rest, and their order matters only if they can be given by position.
        del members["__init__"]
        yield f"positional fields {path}{cls.__match_args__}"
    for name in sorted(members.keys() | hints.keys()):
        if name.startswith("_") and name not in PROTOCOLS:
            continue
        if name in hints:
            yield f"attribute {path}.{name}: {type_name(hints[name])}"
        else:
            yield from describe(f"{path}.{name}", getattr(cls, name))


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "tollgate"


def is_internal(base):
    return is_ours(base) and base.__name__ not in tollgate.__all__


def type_name(hint):
    return inspect.formatannotation(hint)
