"""Write docs/api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import bayes_sd

HEADER = """# Python reference

Every name is an attribute of `bayes_sd`. `docs/write_api.py` writes this page from the docstrings.

Functions that compute take an optional `runner` from `open_runner`, which sets the workers, a Dask
scheduler and progress reports. Without one they use all cores and the user's cache, silently.
"""


def call(name: str, function: object) -> str:
    """With the names of its arguments. Annotations print differently in each version of Python."""
    if not callable(function) or (inspect.isclass(function) and issubclass(function, Exception)):
        return name
    signature = inspect.signature(function)
    arguments = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    bare = signature.replace(parameters=arguments, return_annotation=signature.empty)
    return name + re.sub(r"=(<.*?>|\w+\(.*?\))", "=…", str(bare))


def described(thing: object) -> str:
    """Its docstring, with an `Attributes:` section as a list."""
    text, _, attributes = (inspect.getdoc(thing) or "").partition("Attributes:\n")
    return text + re.sub(r"(?m)^    (\w[\w, ]*):", r"- `\1`:", attributes)


def members(kind: type) -> list[str]:
    lines = []
    for name, member in vars(kind).items():
        is_shown = isinstance(member, property | cached_property | classmethod)
        if not name.startswith("_") and (is_shown or inspect.isfunction(member)):
            found = getattr(kind, name)
            lines.append(f"- `{call(name, found)}` {' '.join(described(found).split())}".rstrip())
    return lines


def reference() -> str:
    parts = [HEADER]
    for name in sorted(bayes_sd.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(bayes_sd, name)
        parts += [f"## {name}\n", f"`{call(name, thing)}`\n", f"{described(thing)}\n"]
        if inspect.isclass(thing) and (lines := members(thing)):
            parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
