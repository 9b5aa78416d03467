"""Waits in each Python process of a job, and loads the watcher once that is worth its tenth of a second.

That is when the process imports TensorFlow, calls leaklab, grows, or has lived for a while. Until then this module
imports nothing that Python has not loaded anyway, so that a short helper runs as it would without leaklab.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import sys
import time
from _thread import allocate_lock, get_ident, start_new_thread  # Bound here, since gevent replaces them.

TYPE_CHECKING = False  # Importing typing would double the time that Python takes to start.
if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any, Callable

SETTINGS_VARIABLE = "LEAKLAB_JOB"
OUTERMOST_VARIABLE = "LEAKLAB_OUTERMOST"  # The pid of the Python that no other Python of the job has started.

_POLL_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 5.0  # For another thread's imports.
_HELPER_SECONDS = 1.0  # A process that lives longer is no short helper.
_GROWTH_BYTES = 4_000_000  # One that gains so much beside its imports is none either.
_BUSY_SHARE = 0.8  # Of its life, running or waiting for a core.
_BUSY_SECONDS = 30.0  # By then, loading the watcher is under a hundredth of its work.
_LIBRARIES = ("tensorflow", "keras", "tf_keras")  # The watcher must be there before these make anything.
_TOOLS = ("pip._internal", "conda.cli", "ensurepip")  # A process that has loaded one is no part of the job's work.
_SERVICES = ("resource_tracker.py", "semaphore_tracker.py", "forkserver.py")  # Those of multiprocessing.
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")  # A thread causes these itself.
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_STANDARD_FOLDER = os.path.dirname(os.__file__)

_settings = os.environ.get(SETTINGS_VARIABLE, "")  # Read now, since the program may empty its environment.
_outermost = ""
_sleeper: _Sleeper | None = None
_guest: Any = None  # The watcher of this process, once it is awake.


def lie_down() -> None:
    """Begin to wait, in a Python that has just started."""
    global _sleeper, _outermost
    if not _settings:
        return
    _outermost = os.environ.setdefault(OUTERMOST_VARIABLE, str(os.getpid()))
    _sleeper = _Sleeper(is_forked=False)
    atexit.register(_finish)  # The first to be registered is the last to run.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_a_fork, after_in_parent=_after_a_fork, after_in_child=_begin_in_the_child)


def stand_down() -> None:
    """Leave this process to a watcher that is started in another way. Its forks still get their own."""
    if _sleeper is not None:
        _sleeper.end()


def wake() -> None:
    """Load and start the watcher now, unless that has been done."""
    if _sleeper is not None:
        _sleeper.wake()


def _finish() -> None:
    if _sleeper is not None:
        _sleeper.is_over = True
    if _guest is not None:
        _guest.finish()


def _before_a_fork() -> None:
    if _sleeper is not None:
        _sleeper.leave_for_a_fork(sys._getframe().f_back)


def _after_a_fork() -> None:
    if _sleeper is not None:
        _sleeper.come_back()


def _begin_in_the_child() -> None:
    global _sleeper, _guest
    _guest = None
    if _sleeper in sys.meta_path:
        sys.meta_path.remove(_sleeper)
    _sleeper = None
    caller = sys._getframe().f_back
    if caller is None or caller.f_code.co_name != "_execute_child":  # That is `subprocess`, on its way to an exec.
        _sleeper = _Sleeper(is_forked=True)


class _Sleeper:
    """Looks at the process a few times a second from a thread, and stands in `sys.meta_path` to see TensorFlow come."""

    def __init__(self, is_forked: bool) -> None:
        self.is_over = False
        self._is_forked = is_forked
        self._born_at = time.monotonic()
        self._worked = _seconds_at_work()  # Before an exec, or while Python started.
        self._main_thread = get_ident()
        self._modules = len(sys.modules)  # At the last look.
        self._bytes = 0  # After the last import.
        self._is_requested = False  # The main thread has been asked to wake the watcher.
        self._waking = _thread.RLock()
        self._stopping: Any = None
        self._native_id = 0
        self._forking_frame: FrameType | None = None
        self._forking_thread = 0
        sys.meta_path.insert(0, self)
        self._start_thread()

    def end(self) -> None:
        self.is_over = True
        self._stop_thread()
        if self in sys.meta_path:
            # A new list, since an import on any thread may be half way through the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def wake(self) -> None:
        global _guest
        if self.is_over or not self._waking.acquire(timeout=_LONGEST_WAIT_SECONDS):
            return
        try:
            has_real_threads = _thread.start_new_thread is start_new_thread
            may_start = has_real_threads and not self.is_over
            self.end()
            if may_start:
                with _StandardModulesOnly():
                    before = _anonymous_bytes()
                    module = _guest_module()
                    _guest = module.start(_settings, self._is_forked, max(_anonymous_bytes() - before, 0))
        except Exception as error:
            _raise_if_a_handlers(error)
        finally:
            self._waking.release()

    # On its own thread.

    def _start_thread(self) -> None:
        self._stopping = allocate_lock()
        self._stopping.acquire()
        mask = _block_signals()  # The thread must not take one that the program blocks.
        try:
            start_new_thread(self._run, (self._stopping,))
        except RuntimeError:  # No thread is to be had.
            self._stopping = None
        finally:
            if mask is not None:
                _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def _stop_thread(self) -> None:
        stopping, self._stopping = self._stopping, None
        if stopping is not None:
            stopping.release()

    def _run(self, stopping: Any) -> None:
        self._native_id = getattr(_thread, "get_native_id", int)()
        try:
            while not stopping.acquire(timeout=_POLL_SECONDS) and not self.is_over:
                self._look()
        except Exception:  # Python would print it among the program's output.
            return

    def _look(self) -> None:
        if len(sys.modules) != self._modules:  # A module that is half imported would be of no use to the watcher.
            self._modules = len(sys.modules)
            self._bytes = _anonymous_bytes()
            return
        self._bytes = self._bytes or _anonymous_bytes()
        has_grown = _anonymous_bytes() - self._bytes > _GROWTH_BYTES
        if not has_grown and not self._has_waited_enough():
            return
        if self._is_a_helper():
            self.end()
        elif not self._is_requested:
            self._ask_the_main_thread()
        elif "threading" in sys.modules:  # Whichever thread first imports that passes for the main one.
            self.wake()  # The main thread is waiting, so this has the GIL to itself.

    def _has_waited_enough(self) -> bool:
        """A worker that keeps a core busy would pay for the watcher with the job's time, so it is left alone longer."""
        age = time.monotonic() - self._born_at
        if age < _HELPER_SECONDS:
            return False
        is_outermost = not self._is_forked and _outermost == str(os.getpid())
        return is_outermost or age > _BUSY_SECONDS or _seconds_at_work() - self._worked < _BUSY_SHARE * age

    def _is_a_helper(self) -> bool:
        if any(name in sys.modules for name in _TOOLS):
            return True
        frame = sys._current_frames().get(self._main_thread)
        while frame is not None and not self._is_forked:
            if frame.f_code.co_name == "main" and os.path.basename(frame.f_code.co_filename) in _SERVICES:
                return True
            frame = frame.f_back
        return False

    def _ask_the_main_thread(self) -> None:
        """Beside a busy thread, this one would wait for the GIL after each of a thousand system calls."""
        with self._waking:
            with _StandardModulesOnly():
                import ctypes
            self._modules = len(sys.modules)
            self._is_requested = True
            api: Any = ctypes.pythonapi
            call = _PendingCall(self._answer)
            ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", api))(call)  # It may come at any time.
            add_pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
            request = add_pending_call(("Py_AddPendingCall", api))
            is_true = ctypes.cast(api.PyObject_IsTrue, ctypes.c_void_p)
        request(is_true, id(call))

    def _answer(self) -> None:
        """Runs on the main thread."""
        if sys.gettrace() is not None:  # A debugger would step in, and Python 3.11 can hang. The other thread does it.
            return
        self._is_requested = False
        if self is _sleeper and len(sys.modules) == self._modules and not self._forking_thread:
            self.wake()

    # Around a fork.

    def leave_for_a_fork(self, caller: FrameType | None) -> None:
        """Wait for the watcher's imports, whose locks a child would inherit, and take away the thread."""
        if self.is_over and _guest is not None:
            return
        if not self._waking.acquire(timeout=_LONGEST_WAIT_SECONDS):
            return
        self._forking_thread = get_ident()
        if self._stopping is None or sys.version_info < (3, 12):  # From then on, `os.fork` warns of a second thread.
            return
        self._stop_thread()
        self._forking_frame = caller
        for _ in range(200):
            time.sleep(0.0005)
            if not os.path.exists(f"/proc/self/task/{self._native_id}"):
                break

    def come_back(self) -> None:
        """Start the thread again, once `os.fork` has returned and so has counted the threads."""
        if self._forking_thread != get_ident():
            return
        forking, self._forking_frame = self._forking_frame, None
        self._forking_thread = 0
        self._waking.release()
        if forking is None:
            return

        def after_the_call(frame: FrameType, _event: str, _argument: object) -> None:
            if frame is forking or frame.f_back is forking and forking.f_lasti != instruction:  # noqa: RUF021
                sys.setprofile(None)
                if not self.is_over:
                    self._start_thread()

        instruction = forking.f_lasti
        if sys.getprofile() is None:
            sys.setprofile(after_the_call)

    # As a finder.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "leaklab":  # `leaklab.step()` works where it is not installed.
            return _found_by_the_others(name) or _spec_of_leaklab()
        if name not in _LIBRARIES:
            return None
        spec = _found_by_the_others(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _WakingLoader(spec.loader, self.wake)
        return spec


class _PendingCall:
    """Makes a call when Python asks whether it is true. A ctypes callback would swallow a Ctrl-C that lands in it."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def __bool__(self) -> bool:
        self._call()
        return False


class _WakingLoader:
    """Wakes the watcher just before a module is made. A finder could not: it holds the lock of all imports."""

    def __init__(self, loader: Any, wake: Callable[[], None]) -> None:
        self._loader = loader
        self._wake = wake

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: Any) -> Any:
        spec.loader = self._loader
        self._wake()
        anew = _found_by_the_others(spec.name)  # The watcher has a finder too.
        if anew is not None and anew.origin == spec.origin:
            spec.loader = anew.loader
        return spec.loader.create_module(spec)


class _StandardModulesOnly:
    """Has this thread import from Python's own folders, though the program may have a `queue.py` of its own."""

    def __enter__(self) -> None:
        self._thread = get_ident()
        self._shadowed: list[str] = []
        sys.meta_path = [self, *sys.meta_path]

    def __exit__(self, *_: object) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        for name in self._shadowed:  # The program is to get its own.
            sys.modules.pop(name, None)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if path is not None or get_ident() != self._thread or name in sys.builtin_module_names:
            return None
        find = sys.modules["_frozen_importlib_external"].PathFinder.find_spec
        standard = find(name, [_STANDARD_FOLDER, os.path.join(_STANDARD_FOLDER, "lib-dynload")])
        first = find(name)
        if standard is None or first is None or first.origin == standard.origin:
            return None
        self._shadowed.append(name)
        return standard


def _found_by_the_others(name: str) -> Any:
    for finder in sys.meta_path:
        if not isinstance(finder, _Sleeper) and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, None)
            if spec is not None:
                return spec
    return None


def _spec_of_leaklab() -> Any:
    """Find the supervisor's leaklab, and nothing that is installed beside it."""
    return sys.modules["_frozen_importlib_external"].PathFinder.find_spec("leaklab", [os.path.dirname(_PACKAGE_FOLDER)])


def _guest_module() -> ModuleType:
    import importlib.util

    if "leaklab" not in sys.modules:
        spec = _spec_of_leaklab()
        sys.modules["leaklab"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["leaklab"])
    return importlib.import_module("leaklab.watcher.session.guest")


def _raise_if_a_handlers(error: Exception) -> None:
    """Raise an error again if one of the program's signal handlers raised it, as an alarm's does."""
    handlers = [getattr(_signal.getsignal(number), "__code__", None) for number in range(1, _signal.NSIG)]
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code in handlers:
            raise error
        entry = entry.tb_next


def _block_signals() -> Any:
    """Return the earlier mask, or None where there are no masks."""
    if not hasattr(_signal, "pthread_sigmask"):
        return None
    numbers = getattr(_signal, "valid_signals", lambda: set(range(1, _signal.NSIG)) - {32, 33})()  # glibc's own two.
    return _signal.pthread_sigmask(_signal.SIG_BLOCK, numbers - {getattr(_signal, name) for name in _FAULTS})


def _anonymous_bytes() -> int:
    pages = _numbers_in("/proc/self/statm")
    if not pages:
        return 0
    return (pages[1] - pages[2]) * os.sysconf("SC_PAGESIZE")


def _seconds_at_work() -> float:
    """Return how long the main thread has run or waited for a core, or 0 if that is not known."""
    return sum(_numbers_in("/proc/self/schedstat")[:2]) / 1e9


def _numbers_in(path: str) -> list[int]:
    try:
        with open(path, "rb", 0) as file:
            return [int(word) for word in file.read(128).split()]
    except OSError:
        return []
