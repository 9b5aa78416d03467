"""Wraps functions of other packages as they are imported, and puts them back."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, NamedTuple, Sequence

from leaklab.watcher.cpython.warning_frames import unseen_by_warnings

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]  # Is given the original, and returns its wrapper.
RunGuarded = Callable[..., object]  # As `Recorder.guard`.


def hide_from_autograph(wrapper: Function) -> None:
    """Keep AutoGraph from rewriting a wrapper that is called inside a `tf.function`."""
    vars(wrapper)["autograph_info__"] = None


@dataclass(frozen=True)
class Target:
    """A function of another package."""

    module: str
    path: str  # `function` or `Class.method`

    def find(self) -> tuple[Any, str] | None:
        """Return the owner and the attribute's name, if this version has them and they are imported."""
        owner: Any = sys.modules.get(self.module)
        *classes, name = self.path.split(".")
        for part in classes:
            owner = getattr(owner, "__dict__", {}).get(part)
        if name not in getattr(owner, "__dict__", {}):
            return None
        return owner, name


class _Applied(NamedTuple):
    """A wrapper that stands in the place of `owner.name`."""

    owner: Any
    name: str
    original: Function
    wrapper: Function
    wrap: Wrap


class Patches:
    """A set of wrappers that are applied and removed as one. It never imports what it wraps.

    While they are applied it stands in `sys.meta_path`, to learn of each import that concerns it.
    """

    def __init__(self, guard: RunGuarded) -> None:
        self._guard = guard  # The wrapping runs inside the program's own imports.
        self._wanted: list[tuple[Target, Wrap]] = []
        self._applied: dict[int, _Applied] = {}  # By the index in `_wanted`.
        self._after_import: dict[str, Callable[[], None]] = {}
        self._modules: set[str] = set()
        self._is_on = False

    def wrap(self, targets: Sequence[Target], wrap: Wrap) -> None:
        """Have each target wrapped once the patches are applied and its module is imported."""
        self._wanted += [(target, wrap) for target in targets]
        self._modules.update(target.module for target in targets)

    def after_import(self, module: str, call: Callable[[], None]) -> None:
        """Have a call made when a module has been imported, and whenever the patches are applied after that."""
        self._after_import[module] = call
        self._modules.add(module)

    def apply(self) -> None:
        if not self._is_on:
            self._is_on = True
            sys.meta_path.insert(0, self)
        for module in self._modules & sys.modules.keys():
            self._imported(module)

    def remove(self) -> None:
        self._is_on = False
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._applied:
            _, patch = self._applied.popitem()
            # If the program has wrapped it again, that wrapper must stay.
            if vars(patch.owner).get(patch.name) is patch.wrapper:
                setattr(patch.owner, patch.name, patch.original)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Find a module as the later finders would, and give it a loader that tells when it has run."""
        if name not in self._modules:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if hasattr(spec.loader, "exec_module"):
                spec.loader = _Loader(spec.loader, self._imported)  # type: ignore[assignment]
            return spec
        return None

    def _imported(self, module: str) -> None:
        if not self._is_on:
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
        applied = self._applied.values()
        if any(patch.owner is owner and patch.name == name and patch.wrap is wrap for patch in applied):
            return  # The same class under a second module's name.
        wrapper = functools.wraps(original)(unseen_by_warnings(wrap(original)))
        hide_from_autograph(wrapper)
        setattr(owner, name, wrapper)
        self._applied[index] = _Applied(owner, name, original, wrapper, wrap)


class _Loader:
    """Stands in for a module's loader until the module runs, and then leaves no sign of itself."""

    def __init__(self, loader: Any, on_imported: Callable[[str], None]) -> None:
        self._loader = loader
        self._on_imported = on_imported

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    @unseen_by_warnings
    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = self._loader
        module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._on_imported(name)
