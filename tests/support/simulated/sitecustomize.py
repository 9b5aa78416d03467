"""Takes away what another system lacks, in every Python process that has this folder on its path.

leaklab's modules get copies of `sys`, `os` and `signal` with that system's names alone. Other libraries see the real
ones, since they have their own ways on the real system. Only "linux-without-proc" hides /proc from them too.
"""

import builtins
import errno
import os
import signal
import sys
import types

SYSTEM = os.environ["SIMULATED_SYSTEM"]

GLIBC = {"mallinfo", "mallinfo2", "malloc_info", "malloc_trim"}
SYMBOLS = {"old-glibc": {"mallinfo2"}, "musl": GLIBC, "macos": GLIBC | {"prctl"}}.get(SYSTEM, set())
MODULES = {"resource", "fcntl", "termios", "pwd", "grp"} if SYSTEM == "windows" else set()
WINDOWS_SIGNALS = {"SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM", "SIG_DFL", "SIG_IGN"}
WINDOWS_SIGNALS |= {"Signals", "default_int_handler", "getsignal", "raise_signal", "signal", "strsignal"}
POSIX_ONLY = """fork register_at_fork pread pwrite uname sysconf killpg getpgid getpgrp setsid getuid geteuid wait4
fchmod statvfs sched_getaffinity getloadavg nice posix_fadvise posix_fallocate O_NONBLOCK O_CLOEXEC O_NOFOLLOW
RTLD_NOLOAD RTLD_LAZY WNOHANG waitid"""
LACKING = {
    "macos": {"os": {"sched_getaffinity", "posix_fadvise", "posix_fallocate"}, "signal": {"SIGRTMIN", "SIGRTMAX"}},
    "windows": {
        "os": set(POSIX_ONLY.split()),
        "signal": {name for name in dir(signal) if name not in WINDOWS_SIGNALS and not name.startswith("_")},
        "faulthandler": {"register", "unregister"},
        "time": {"pthread_getcpuclockid", "clock_gettime"},
    },
}.get(SYSTEM, {})
CHANGED = {
    "macos": {"sys": {"platform": "darwin"}},
    "windows": {"sys": {"platform": "win32"}, "os": {"name": "nt"}},
}.get(SYSTEM, {})


def as_on_that_system(module):
    lacking, changed = LACKING.get(module.__name__, ()), CHANGED.get(module.__name__, {})

    class View(types.ModuleType):
        def __getattr__(self, name):
            if name in lacking:
                raise AttributeError(f"{SYSTEM} has no {module.__name__}.{name}")
            return changed[name] if name in changed else getattr(module, name)

        def __setattr__(self, name, value):
            setattr(module, name, value)

    return View(module.__name__)


def importing(name, globals=None, locals=None, fromlist=(), level=0, real=builtins.__import__):
    ours = (globals or {}).get("__name__", "").startswith("leaklab.")
    if ours and name in MODULES:
        raise ModuleNotFoundError(f"{SYSTEM} has no {name}")
    module = real(name, globals, locals, fromlist, level)
    return as_on_that_system(module) if ours and (name in LACKING or name in CHANGED) else module


def asked_by_leaklab():
    frame = sys._getframe(2)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("pathlib", "glob", "ctypes")):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").startswith("leaklab.")


def refuse(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] in SYMBOLS:
        raise AttributeError(f"{SYSTEM} has no {arguments[1]}")
    if event == "ctypes.dlopen" and SYSTEM == "windows" and arguments[0] is None and asked_by_leaklab():
        raise TypeError("Windows has no library of the process itself")
    opens_proc = event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).lstrip("b'").startswith("/proc")
    if opens_proc and (SYSTEM == "linux-without-proc" or (SYSTEM in ("macos", "windows") and asked_by_leaklab())):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), arguments[0])


if SYSTEM == "macos":  # It counts the peak in bytes.
    import resource

    def usage_in_bytes(who):
        return types.SimpleNamespace(ru_maxrss=resource.getrusage(who).ru_maxrss * 1024)

    CHANGED["resource"] = {"getrusage": usage_in_bytes}
if SYSTEM in ("linux-without-proc", "macos", "windows"):  # This call is not audited.
    os.access = lambda path, *more, real=os.access: not str(path).startswith("/proc") and real(path, *more)
builtins.__import__ = importing
sys.addaudithook(refuse)
