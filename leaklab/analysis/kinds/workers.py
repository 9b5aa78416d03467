"""Threads and child processes that are left alive, and growth inside a worker."""

from __future__ import annotations

import math
from collections import defaultdict

from leaklab.analysis import holders
from leaklab.analysis.evidence import Evidence, Group
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import Finding, place
from leaklab.model.units import KB, counted, size
from leaklab.recording.lines import Record

_PER_THREAD = 10 * KB


def threads(evidence: Evidence) -> list[Suspect]:
    found = []
    followed = holders.follow(evidence.censuses)
    for group in evidence.groups("threads"):
        if not evidence.multiplies(group.alive):
            continue
        record, each = group.record, 0.0
        if frames := followed.get(f"threads {record['id']}"):
            each = frames.record["bytes"] / max(group.alive.at(frames.sightings[-1][0]), 1)
        finding = finding_at(
            record["site"],
            "thread",
            f"{counted(group.alive.last, 'thread')} started here never ended, and each keeps all that it refers to.",
            "Tell each thread to stop and join it, or shut the pool down; better, start one and reuse it.",
            "threads",
            f"They run {record['name']} ({place(*record['runs'])})." if record.get("runs") else "",
            f"The variables of each hold {size(each)}." if each > _PER_THREAD else "",
        )
        held = group.alive * (each + _PER_THREAD)
        found.append(Suspect("threads", finding, held, stretch=math.inf, absorbs=["thread"]))
    return found


def children(evidence: Evidence) -> list[Suspect]:
    found = []
    rest = evidence.series(lambda point: point.sample.get("children", 0))
    for group in evidence.groups("processes"):
        if evidence.gain_of(group.bytes) > 0 and group.bytes.last > 0:
            left_alive = evidence.multiplies(group.alive)
            finding = _left_alive(group) if left_alive else _grows(group.record["site"], evidence)
            found.append(Suspect("children", finding, group.bytes, sized=True, stretch=1.2, absorbs=["process"]))
            rest += group.bytes * -1
    if evidence.gain_of(rest) > 0.2 * evidence.gain > 0 and rest.last > 0:
        found.append(Suspect("children", _grows(None, evidence), rest, sized=True))
    return found


def _left_alive(group: Group) -> Finding:
    return finding_at(
        group.record["site"],
        "child-process",
        f"{counted(group.alive.last, 'process', 'processes')} started here are still running.",
        "End each one when it is done with: close its pipes, terminate() it, and wait() or join() for it.",
        "child processes",
        f"Each has {size(group.bytes.last / max(group.alive.last, 1))} of its own, without the pages that it shares.",
    )


def _grows(started: list | None, evidence: Evidence) -> Finding:
    where = f"It was started at {place(*started)}." if started else ""
    by_worker: dict[int, list[tuple[int, Record]]] = defaultdict(list)
    for census in evidence.recording.all("census"):
        if "pid" in census:
            by_worker[census["pid"]].append((len(by_worker[census["pid"]]), census))
    # The later looks alone, since the first ones see what the worker loads to begin with.
    later = [seen[min(len(seen) // 2, max(len(seen) - 4, 0)) :] for seen in by_worker.values()]
    for censuses in sorted(later, key=lambda seen: seen[0][1]["anon"] - seen[-1][1]["anon"]):
        gained = Series((turn, census["anon"]) for turn, census in censuses).added
        top = max(holders.growing(censuses), key=lambda holder: holder.bytes.added, default=None)
        if top is not None and top.bytes.added > 0.4 * gained:
            record = top.record
            adds = evidence.code.adder(top.path, record.get("owner") or record.get("scope"))
            site = record.get("site") if record.get("role") == "memo" else adds or record.get("site")
            return finding_at(
                site or started,
                "child-process",
                f"Inside a worker process, {top.path} keeps growing.",
                f"Clear or bound {top.path} in the worker, or restart workers (maxtasksperchild).",
                top.path,
                f"It held {size(record['bytes'])} in process {censuses[-1][1]['pid']}.",
                where,
            )
    fix = "Run the worker's code under leaklab by itself, or restart workers now and then (maxtasksperchild)."
    copied = "A forked worker also copies each page on which it touches a Python object: keep shared data in arrays."
    return finding_at(started, "child-process", "A child process keeps growing.", fix, "child processes", copied)
