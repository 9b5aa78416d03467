"""Wraps functions of other packages as they are imported, and puts them back."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]
Guard = Callable[..., object]  # As `Recorder.guard`.


def unseen_by_warnings(function: Function) -> Function:
    """A warning names the line that called, and must not name leaklab's. It skips files with these words."""
    code = function.__code__
    function.__code__ = code.replace(co_filename=f"{code.co_filename} (skipped like importlib._bootstrap)")
    return function


@dataclass(frozen=True)
class Target:
    module: str
    path: str  # `function` or `Class.method`

    def find(self) -> tuple[Any, str] | None:
        """The owner and the attribute's name, if this version has them and they are imported."""
        owner: Any = sys.modules.get(self.module)
        *classes, name = self.path.split(".")
        for part in classes:
            owner = getattr(owner, "__dict__", {}).get(part)
        return (owner, name) if name in getattr(owner, "__dict__", {}) else None


class Patches:
    """A set of wrappers that can be applied and removed as one. It never imports what it wraps."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard  # The wrapping runs inside the program's own imports.
        self._wanted: list[tuple[Target, Wrap]] = []
        self._applied: dict[int, tuple[Any, str, Function, Function]] = {}
        self._after_import: dict[str, Callable[[], None]] = {}
        self._modules: set[str] = set()
        self._on = False

    def wrap(self, targets: Sequence[Target], wrap: Wrap) -> None:
        self._wanted += [(target, wrap) for target in targets]
        self._modules.update(target.module for target in targets)

    def after_import(self, module: str, call: Callable[[], None]) -> None:
        self._after_import[module] = call
        self._modules.add(module)

    def apply(self) -> None:
        if not self._on:
            self._on = True
            sys.meta_path.insert(0, self)
        for module in self._modules & sys.modules.keys():
            self._imported(module)

    def remove(self) -> None:
        self._on = False
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._applied:
            _, (owner, name, original, wrapper) = self._applied.popitem()
            if vars(owner).get(name) is wrapper:  # Otherwise the program has wrapped it again, and that must stay.
                setattr(owner, name, original)

    def _imported(self, module: str) -> None:
        if not self._on:
            return
        for index, (target, _) in enumerate(self._wanted):
            if target.module == module and index not in self._applied:
                self._guard(f"{target.path} wrapper", self._apply_one, index)
        if module in self._after_import:
            self._guard(f"{module} import", self._after_import[module])

    def _apply_one(self, index: int) -> None:
        target, wrap = self._wanted[index]
        found = target.find()
        if found is None:
            return
        owner, name = found
        original = vars(owner)[name]
        if any(original is done[3] and self._wanted[i][1] is wrap for i, done in self._applied.items()):
            return  # The same class under a second module's name.
        wrapper = functools.wraps(original)(unseen_by_warnings(wrap(original)))
        vars(wrapper)["autograph_info__"] = None  # Keeps AutoGraph from rewriting the wrapper.
        setattr(owner, name, wrapper)
        self._applied[index] = (owner, name, original, wrapper)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self._imported)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, done: Callable[[str], None]) -> None:
        self._loader, self._done = loader, done

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    @unseen_by_warnings
    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._done(name)
