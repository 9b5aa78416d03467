"""Questions about the user's source, as the recording holds it. It is parsed and never run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cached_property

from leaklab.model.site import Site

_ADDING = {"append", "appendleft", "extend", "extendleft", "add", "insert", "update", "setdefault", "put", "put_nowait"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Code:
    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    @cached_property
    def _trees(self) -> dict[str, ast.AST]:
        return {file: tree for file, text in self._sources.items() if (tree := parsed(file, text))}

    def _nodes(self, near: Site | None = None) -> Iterator[tuple[str, ast.AST]]:
        """Those of the file of `near` come first."""
        for file in sorted(self._trees, key=lambda file: not near or file != near[0]):
            for node in ast.walk(self._trees[file]):
                yield file, node

    def line(self, site: Site | None) -> str:
        lines = self._sources.get(site[0], "").split("\n") if site else []
        return lines[site[1] - 1].strip() if site and 0 < site[1] <= len(lines) else ""

    def function_around(self, site: Site | None) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        if not site or site[0] not in self._trees:
            return None
        functions = [node for node in ast.walk(self._trees[site[0]]) if isinstance(node, _FUNCTIONS)]
        around = [node for node in functions if _first_line(node) <= site[1] <= (node.end_lineno or 0)]
        return max(around, key=_first_line, default=None)

    def adder(self, path: str, near: Site | None) -> Site | None:
        """The line that adds to the container at `path`, going by the last name in that path."""
        name, keys = _last_name(path)
        found: list[tuple[bool, bool, int, int, Site]] = []
        for file, node in self._nodes(near):
            target = _grown_by(node, name)
            if target is not None and _name_of(target) == name:
                written = {part.value for part in ast.walk(target) if isinstance(part, ast.Constant)}
                elsewhere = bool(near) and file != near[0]  # type: ignore[index]
                site = Site(file, node.lineno)  # type: ignore[attr-defined]
                found.append((bool(written - keys), elsewhere, self._distance(site, near), len(found), site))
        return min(found)[-1] if found else None

    def _distance(self, site: Site, near: Site | None) -> int:
        return site[1] - near[1] if near and site[0] == near[0] and 0 < near[1] <= site[1] else 10**6

    def is_memo(self, path: str, adds: Site | None) -> bool:
        """Whether the code that fills a dict first asks it for the answer."""
        name, _ = _last_name(path)
        function = self.function_around(adds)
        if not adds or adds[0] not in self._trees or re.search(r"\.(append|extend|add)\(", self.line(adds)):
            return False
        for node in ast.walk(function or self._trees[adds[0]]):
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
                asked = node.comparators[0]
            elif isinstance(node, ast.Attribute) and node.attr in ("get", "setdefault"):
                asked = node.value
            elif isinstance(node, ast.Return) and isinstance(node.value, ast.Subscript):
                asked = node.value.value
            else:
                continue
            if _name_of(asked) == name:
                return True
        return False

    def class_line(self, name: str, near: Site | None) -> Site | None:
        classes = ((file, node) for file, node in self._nodes(near) if isinstance(node, ast.ClassDef))
        return next((Site(file, node.lineno) for file, node in classes if node.name == name), None)

    def assignment(self, owner: str, attribute: str, near: Site | None) -> Site | None:
        """Where a class sets one of its attributes to something other than a constant."""
        for file, node in self._nodes(near):
            if isinstance(node, ast.ClassDef) and node.name == owner:
                for inner in ast.walk(node):
                    if isinstance(inner, ast.Assign) and not isinstance(inner.value, ast.Constant):
                        parts = [part for target in inner.targets for part in ast.walk(target)]
                        if any(isinstance(part, ast.Attribute) and part.attr == attribute for part in parts):
                            return Site(file, inner.lineno)
        return None


def parsed(file: str, text: str) -> ast.AST | None:
    plain = re.sub(r"(?m)^(\s*)[%!].*$", r"\1pass", text) if file.startswith("Cell") else text
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(plain)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _first_line(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])


def _last_name(path: str) -> tuple[str, set[object]]:
    """`history` and {"val"} for `trainer.history["val"]`. A Queue keeps its items in `.queue`."""
    plain = re.sub(r"\[[^\]]*\]", "", path).removesuffix(".queue")
    return plain.rpartition(".")[2], set(re.findall(r'\["([^"]*)"\]', path))


def _name_of(node: ast.AST) -> str | None:
    while isinstance(node, (ast.Subscript, ast.Call)):
        node = node.value if isinstance(node, ast.Subscript) else getattr(node.func, "value", node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _grown_by(node: ast.AST, name: str) -> ast.AST | None:
    """The expression that a statement or call makes larger."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ADDING:
        return node.func.value
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Subscript) and _name_of(target) == name:
                return target
        names = (part for part in ast.walk(node.value) if isinstance(part, (ast.Name, ast.Attribute)))
        return node.targets[0] if any(_name_of(part) == name for part in names) else None
    return None
