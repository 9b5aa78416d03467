"""Steps that stopped: who waits, and for what."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from leaklab.analysis.ending import signal_name
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.source import Site
from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Finding, place
from leaklab.model.units import duration
from leaklab.recording.lines import Record
from leaklab.recording.reader import Recording
from leaklab.recording.wait_graph import chain_from, ring_of

_WAITS = {
    "iterator": "the dataset's next element",
    "tf-queue": "a TensorFlow queue",
    "function": "a TensorFlow op, most likely for its input",
    "session": "Session.run, most likely for a queue or an iterator",
    "queue": "an item of an empty queue",
    "full-queue": "room in a full queue",
    "join": "another thread to end",
    "event": "an event or a condition",
    "future": "a future",
    "process": "a child process",
    "pipe": "a read to return",
    "poll": "a condition that it polls",
    "spin": "a condition that it asks about without pause",
    "sleep": "a sleep to end",
    "person": "someone to answer",
    "requests": "requests",
    "input": "its input",
    "network": "another process or machine to send something",
    "gil": "the GIL",
}
_MOST_THREADS = 6
_RECENT_SECONDS = 600.0  # A queue can last a while after its feeder has gone.


class _Cause(NamedTuple):
    clause: str
    fix: str
    facts: list[str]
    thread: Record | None = None  # The one that is to blame, alive or ended.


def current(recording: Recording) -> Record | None:
    """The last stall, unless steps came again or the program went on to end by itself."""
    stall = max(recording.all("stall"), key=lambda record: record["t"], default=None)
    ended = [end for end in recording.all("end")[-1:] if end["how"] == "exit" and not end.get("code")]
    return None if stall is None or ended or any(r["t"] > stall["t"] for r in recording.all("resumed")) else stall


def finding(stall: Record, evidence: Evidence) -> Finding:
    threads = stall.get("threads", [])
    if stall.get("holds_gil"):
        return _frozen(stall)
    if not threads:
        summary = "The process neither computes, reads nor writes. What it waits for cannot be seen from outside."
        fix = "Unless it is meant to be idle, run it under `leaklab run`, which shows where each thread waits."
        return finding_at(None, "starved-input", summary, fix, None)
    path, again = chain_from(threads, 0)
    ring = ring_of(threads)
    if again is not None or (ring and threads[0]["wait"] not in ("lock", "join")):
        return _deadlock(ring, threads)
    stepping, last = threads[0], threads[path[-1]]
    cause = next(_causes(stall, evidence, last))
    # Only the thread that steps would have made room.
    mutual = last is not stepping and last["wait"] == "full-queue"
    subject = "This line waits" if stepping["stack"] else "The program has ended, and Python waits"
    return finding_at(
        _site(stepping) or _site(last),
        "deadlock" if mutual or "lock" in (stepping["wait"], last["wait"]) else "starved-input",
        f"{subject} for {_waits_for(stepping, evidence)}{cause.clause}.",
        cause.fix,
        stepping.get("lock"),
        *cause.facts,
        "It waits for something outside the job, so it may only be idle." if stall.get("outside") else "",
        _last_input(stall, cause.thread),
        *(_ended(thread, stall) for thread in stall.get("ended", [])[:-3:-1] if thread is not cause.thread),
        *(_state(thread) for thread in threads[1:_MOST_THREADS] if thread is not cause.thread),
    )


def _deadlock(ring: list[Record], threads: list[Record]) -> Finding:
    locks = [thread["lock"] for thread in ring if thread.get("lock")]
    if len(ring) == 1:
        summary = f"{ring[0]['name']} waits for a lock that it holds itself."
        fix = "Release the lock first, or use an RLock where one thread takes it twice."
    else:
        summary = f"{' and '.join(thread['name'] for thread in ring)} wait for each other."
        fix = f"Take {' and '.join(locks)} in the same order everywhere, or release one before taking the other."
        fix = fix if len(locks) > 1 else "Do not wait for a thread while holding a lock that it needs."
    outside = [] if threads[0] in ring else [_state(threads[0])]
    facts = [*(_blocked(thread, threads) for thread in ring), *outside]
    return finding_at(_site(ring[0]), "deadlock", summary, fix, ", ".join(locks) or None, *facts)


def _causes(stall: Record, evidence: Evidence, last: Record) -> Iterator[_Cause]:
    """The surest first. `last` ends the chain of threads that the steps wait for."""
    threads, ended = stall["threads"], stall.get("ended", [])[::-1]
    since = stall["t"] - stall["idle"] - _RECENT_SECONDS
    if starved := stall.get("starved"):
        yield _empty_filter(starved, evidence)
    if last is not threads[0]:
        fix = "Give that wait a timeout, or tell the thread to stop before waiting for it."
        fix = "Release the lock before anything that can block." if threads[0]["wait"] == "lock" else fix
        yield _Cause(f", and {_state(last)[:-1]}", fix, [_blocked(threads[0], threads)], last)
    yield from (_died(thread) for thread in ended if thread.get("error") and thread.get("feeds"))
    if threads[0]["inside"].startswith(("connection.py", "selectors.py", "popen_")) or last["wait"] == "process":
        yield from (_child_died(child) for child in stall.get("children", [])[::-1] if child["t"] > since)
    for thread in threads[1:] if last["wait"] not in (None, "lock", "full-queue") else ():
        if thread["stack"] and thread["name"] == "a TensorFlow thread":
            fix = "Give that wait a timeout, and end the generator when its source has ended."
            yield _Cause(f", whose generator is stuck at {place(*thread['stack'][0])}", fix, [], thread)
        elif thread.get("feeds") and thread["wait"] in (None, "pipe", "network", "process", "lock"):
            clause = f", and {thread['name']} is stuck at {place(*thread['stack'][0])}"
            yield _Cause(clause, "Give that call a timeout, and skip the input that it hangs on.", [], thread)
    for thread in ended if last["wait"] is not None else ():
        if thread.get("feeds"):
            fix = "Keep the thread going until training ends, or close the queue when it returns."
            fix = "Take the lock in a `with` block, which releases it." if last["wait"] == "lock" else fix
            yield _Cause(f", and the thread {thread['name']}{_at(thread['runs'])} has returned", fix, [], thread)
    yield _Cause("", "Check that whatever this line waits for was started and is alive, and give it a timeout.", [])


def _empty_filter(starved: Record, evidence: Evidence) -> _Cause:
    stages = evidence.recording.stages
    site = next((stage["site"] for stage in stages if stage["id"] == starved["stage"]), None)
    fact = f"It has taken in {starved['taken']:,} elements and passed {starved['passed']:,}."
    return _Cause(f", and the filter{_at(site)} lets nothing through", "Correct the filter's condition.", [fact])


def _died(thread: Record) -> _Cause:
    fix = "Catch errors in the thread and skip the bad input, or pass them on; close the queue in a `finally`."
    clause = f", and the thread {thread['name']} died{_at(thread.get('raised'))}"
    return _Cause(clause, fix, [f"It raised {thread['error']}"], thread)


def _child_died(child: Record) -> _Cause:
    code = child["code"]
    how = f"was ended by {signal_name(-code)}" if code < 0 else f"exited with status {code}"
    facts = ["That is the signal that the OOM killer sends."] if code == -9 else []
    fix = "Wait with a timeout and check that the workers are alive, or use ProcessPoolExecutor, which raises."
    started = f" started{_at(child['site'])}" if child["site"] else ""
    return _Cause(f", and a process{started} {how}", fix, facts)


def _frozen(stall: Record) -> Finding:
    threads = stall["threads"]
    computes = stall.get("computes")
    holder = threads[0] if threads and threads[0]["wait"] is None else None
    return finding_at(
        _site(holder) if holder else None,
        "deadlock",
        f"A call into C {'computes' if computes else 'waits'} and holds the GIL, so no Python thread can run.",
        "Look at what makes this call so long, such as a regular expression that backtracks."
        if computes
        else "Make the call release the GIL (ctypes.CDLL does, PyDLL does not), or run it in a child process.",
        "the GIL",
        *(_state(thread) for thread in threads[:_MOST_THREADS] if thread is not holder),
    )


def _last_input(stall: Record, blamed: Record | None) -> str:
    if files := (blamed or stall["threads"][0]).get("files"):
        return f"The last input that was read is most likely {files[0]}."
    return f"Open for reading: {', '.join(stall['files'][-3:])}." if stall.get("files") else ""


def _ended(thread: Record, stall: Record) -> str:
    before = f"{duration(max(stall['t'] - thread['t'], 0))} earlier"
    if thread.get("error"):
        return f"The thread {thread['name']} raised {thread['error']}{_at(thread.get('raised'))}."
    return f"The thread {thread['name']}{_at(thread['runs'])} had returned {before}."


def _site(thread: Record) -> Site | None:
    return thread["stack"][0] if thread["stack"] else None


def _at(site: Site | None) -> str:
    return f" at {place(*site)}" if site else ""


def _waits_for(thread: Record, evidence: Evidence | None = None) -> str:
    if thread["wait"] == "function" and evidence is not None and evidence.recording.worker:
        return "a TensorFlow op, most likely for another worker or for its input"
    file = thread["inside"].partition(":")[0]
    own_call = any(place(site[0], None) == file for site in thread["stack"][:1])
    unknown = "a call that does not return" if own_call else f"something inside {thread['inside']}"
    return thread.get("lock") or _WAITS.get(thread["wait"], unknown)


def _state(thread: Record) -> str:
    if thread["wait"] is None:
        return f"{thread['name']} is{_at(_site(thread)) or ' in ' + thread['inside']}."
    return f"{thread['name']} waits{_at(_site(thread))} for {_waits_for(thread)}."


def _blocked(thread: Record, threads: list[Record]) -> str:
    other = threads[thread["blocked_by"]]["name"]
    if not thread.get("lock"):
        return f"{thread['name']} waits{_at(_site(thread))} for {other} to end."
    since = f" since {place(*thread['held_since'])}" if thread.get("held_since") else ""
    return f"{_state(thread)[:-1]}, which {other} has held{since}."
