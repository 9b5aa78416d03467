"""Where a walk of the heap starts: the names in the user's modules, frames and notebook."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Iterator, Mapping
from types import GeneratorType
from typing import Any

from leaklab.model.site import Site
from leaklab.watcher.cpython import frames, installed, notebook_cells, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.heap import families, object_types
from leaklab.watcher.heap.holders import Root
from leaklab.watcher.heap.locals_to_hold import locals_to_hold

_NOTEBOOK_OUTPUTS = re.compile(r"_{1,3}|_\d+|_oh|Out")
_NOTEBOOK_INPUTS = re.compile(r"_i{1,3}|_i\d+|_ih|_dh|In|exit|quit|get_ipython")
_LIBRARY_FRAMES_READ = 6  # Those nearest to the user's call.
# Beyond this, threads matter as a group, and their locals are not named one by one.
_FEW_THREADS = 4
_MOST_THREADS_READ = 12  # Of one group. They stand for all.


def tiers(
    stepping_thread: int,
    given: Mapping[str, Any],
    thread_groups: Mapping[threading.Thread, int],
    found_earlier: list[Root],
) -> Iterator[list[Root]]:
    """Yield lists of roots, from the names that the user knows best to those that they know least."""
    stacks = frames.stacks()
    main_stacks = _pop_main_stacks(stacks, stepping_thread)
    named = _globals() + _locals_of_all(main_stacks)
    yield [root for root in named if root.role is None] + list(_given(given))
    yield [root for root in named if root.role is not None] + list(_stored_errors())
    yield [root for top in main_stacks for root in _library_locals(top)]
    other_stacks = [top for top in stacks.values() if any(user_code.user_frames(top))]
    if len(other_stacks) <= _FEW_THREADS:
        yield _locals_of_all(other_stacks)
    yield list(_groups_of_threads(stacks, thread_groups))
    yield found_earlier


def of_the_user(stepping_thread: int, given: Mapping[str, Any]) -> list[Root]:
    """Return all the names that the user has, on any thread."""
    stacks = frames.stacks()
    tops = _pop_main_stacks(stacks, stepping_thread) + list(stacks.values())[-_MOST_THREADS_READ:]
    return _globals() + _locals_of_all(tops) + list(_given(given))


def _pop_main_stacks(stacks: dict[int, Frame], stepping_thread: int) -> list[Frame]:
    """Take out the stack of the thread that makes the steps, and then that of the main thread if it is another."""
    return [stacks.pop(thread) for thread in (stepping_thread, frames.main_thread_id()) if thread in stacks]


def _globals() -> list[Root]:
    """Return the names in the user's modules and notebook.

    Of the several names for an output, `Out` comes first.
    """
    shell: Any = notebook_cells.shell()
    namespaces = [(name, vars(module)) for name, module in user_code.user_modules().items()]
    namespaces.sort(key=_is_an_installed_one)
    if shell is not None and not any(namespace is shell.user_ns for _, namespace in namespaces):
        namespaces.insert(0, ("__main__", shell.user_ns))
    found: list[Root] = []
    for module, namespace in namespaces:
        found += families.joined(list(_globals_of(module, namespace, in_notebook=shell is not None)))
    return sorted(found, key=lambda root: root.role == "notebook" and root.path != "Out")


def _is_an_installed_one(module: tuple[str, dict[str, Any]]) -> bool:
    _, namespace = module
    file = namespace.get("__file__")
    return type(file) is str and installed.is_installed(file)


def _globals_of(module: str, namespace: dict[str, Any], in_notebook: bool) -> Iterator[Root]:
    prefix = ""
    if module != "__main__":
        prefix = f"{module}."
    scope = None
    if isinstance(namespace.get("__file__"), str):
        scope = Site(namespace["__file__"], 0)
    for name, value in dict(namespace).items():
        if in_notebook and module == "__main__" and _NOTEBOOK_OUTPUTS.fullmatch(name):
            yield Root(name, value, "notebook")
        elif object_types.is_open_file(value) or name.startswith("__"):
            continue
        elif not (in_notebook and _NOTEBOOK_INPUTS.fullmatch(name)):
            yield Root(prefix + name, value, scope=scope)


def _given(given: Mapping[str, Any]) -> Iterator[Root]:
    """Yield the given objects.

    A generator that takes the steps is a loop like any other, whose locals have names.
    """
    for name, value in given.items():
        if type(value) is GeneratorType:
            yield from _locals(value.gi_frame)
        yield Root(name, value)


def _stored_errors() -> Iterator[Root]:
    """Yield what an interactive Python keeps of the last error."""
    for name in ("last_traceback", "last_value", "last_exc"):
        if vars(sys).get(name) is not None:
            yield Root(f"sys.{name}", vars(sys)[name], "notebook")


def _locals_of_all(stacks: list[Frame]) -> list[Root]:
    return [root for top in stacks for root in _locals(top)]


def _locals(top: Frame | None) -> Iterator[Root]:
    """Yield the locals of the user's frames on a stack, outermost first.

    `self` goes by the name of its class.
    """
    for frame in reversed(list(user_code.user_frames(top))):
        scope = Site(frame.f_code.co_filename, frame.f_code.co_firstlineno)
        for name, value in locals_to_hold(frame).items():
            if name == "self":
                yield Root(type(value).__name__, value, scope=scope)
            elif not name.startswith("."):  # Such a name is that of a comprehension's iterator.
                yield Root(name, value, scope=scope)


def _library_locals(top: Frame) -> Iterator[Root]:
    """Yield the locals of the library that the user called, which is where a Keras callback lives during `fit`."""
    for frame in _frames_called_by_the_user(top)[-_LIBRARY_FRAMES_READ:]:
        code = frame.f_code
        library = None
        if installed.is_a_librarys(code.co_filename):
            library = Site(code.co_filename, code.co_firstlineno)
        for name, value in locals_to_hold(frame).items():
            yield Root(f"{code.co_name}().{name}", value, "hidden", library=library)


def _frames_called_by_the_user(top: Frame) -> list[Frame]:
    """Return the library frames above the user's innermost line, innermost first.

    Empty if the user has no line.
    """
    called: list[Frame] = []
    frame: Frame | None = top
    while frame is not None:
        file = frame.f_code.co_filename
        if user_code.USER_FILES[file]:
            return called
        if not file.startswith(user_code.PACKAGE_FOLDER):
            called.append(frame)
        frame = frame.f_back
    return []


def _groups_of_threads(stacks: dict[int, Frame], thread_groups: Mapping[threading.Thread, int]) -> Iterator[Root]:
    """Yield one root for all the threads that one line started."""
    stacks_by_group: dict[int, list[Frame]] = {}
    for thread, group in list(thread_groups.items()):
        if thread.ident in stacks and thread.is_alive():
            stacks_by_group.setdefault(group, []).append(stacks[thread.ident])
    for group, tops in stacks_by_group.items():
        sample = tops[:: len(tops) // _MOST_THREADS_READ + 1]
        values = [_values_on(top) for top in sample]
        yield Root(f"threads {group}", values, "thread", times=len(tops) / len(sample))


def _values_on(top: Frame) -> list[Any]:
    """Return the locals of all frames on a stack, the libraries' too."""
    return [value for frame in frames.outward(top) for value in locals_to_hold(frame).values()]
