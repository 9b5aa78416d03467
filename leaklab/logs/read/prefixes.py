"""What launchers and log collectors put before each line, and which worker that names."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|\ ?[+-]\d\d:?\d\d|\ UTC)?"
_ROLE = r"(?:rank|worker|node|host|task|replica|trainer|chief|master|default|algo|gpu|ps|pod|container)"
_PREFIX = re.compile(
    rf"""
      \[(?P<mpi>\d{{1,9}}(?:,\d{{1,6}})?)\]<std(?:out|err)>:                       # mpirun, horovodrun
    | \[(?P<pod>pod/[^\]\s]{{1,200}})\]\ ?                                          # kubectl --prefix
    | \[(?P<role>[\w./-]{{0,40}}{_ROLE}[\w./-]{{0,40}}?[ :=]?\d[\w./:-]{{0,40}}|\d{{1,4}})\](?![+-]):?\ ?
    | \((?P<actor>[\w.]{{0,60}}\ ?pid=\d{{1,9}})[^)]{{0,40}}\)\ ?                     # Ray
    | (?P<service>[A-Za-z][\w.-]{{0,60}}[_-]\d{{1,4}})\ {{1,40}}\|\ ?                  # docker compose
    | \ {{0,3}}(?P<label>\d{{1,4}}):(?:\ |$)                                        # srun --label
    | (?P<host>{_ROLE}[\w.-]{{0,40}}\d):\                                           # pdsh
    | (?P<time>
          (?:[A-Z][a-z]{{2}}\ [ \d]\d\ |\d{{4}}-\d\d-\d\dT){_TIME}                   # syslog
          \ [a-z][\w.-]{{0,63}}\ (?!INFO|WARN|ERROR)[a-z][\w.@-]{{0,63}}(?:\[\d{{1,9}}\]|(?<=kernel)):\ ?
        | \d{{4}}[-/]\d\d[-/]\d\d[T ]{_TIME}(?:\ std(?:out|err)\ [FP])?(?:[ \t]|:\ (?![IWEF]\ )|$)
        | \[(?:[\w/ -]{{0,20}}[T ])?{_TIME}(?:\ \d{{4}})?\]:?\ ?
        | \[\ {{0,8}}\d{{1,9}}\.\d{{3,6}}\]\ ?                                       # dmesg
        | {_TIME}\ {{1,2}}
        | \d{{1,7}}\.\ds[ \t]\d{{1,7}}[ \t]                                          # Kaggle
      )
    | >\ (?!>) | >$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MOST_PREFIXES = 4  # Launchers and collectors nest, and each adds its own.

_MARGIN_SEARCH = 100  # Characters at the start of each row that are compared.
_PLAIN_MARGIN = re.compile(r"[^|%]{1,80}\| ?|[ \t]+")
_MARGIN = re.compile(rf".{{0,80}}[\]>] ?|{_PLAIN_MARGIN.pattern}")
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)


class Prefixed(NamedTuple):
    """A row, taken apart into what its prefixes say and what the program wrote."""

    worker: str
    timed: bool
    rest: str


def split(row: str) -> Prefixed:
    """Take the known prefixes off a row. The outermost that names a worker counts."""
    worker = ""
    timed = False
    start = 0
    for _ in range(_MOST_PREFIXES):
        match = _PREFIX.match(row, start)
        if not match:
            break
        start = match.end()
        if match.lastgroup == "time":
            timed = True
        elif match.lastgroup:
            worker = worker or match[match.lastgroup]
    return Prefixed(worker, timed, row[start:])


def has_prefix(row: str) -> bool:
    return split(row).rest != row


def without_margin(rows: list[str]) -> list[str]:
    """Cut off an indent, or a prefix of no known form, that stands before every line."""
    written = [row for row in rows if row.strip()]
    if len(written) < 2 or has_prefix(written[0]):
        return rows
    starts = [row[:_MARGIN_SEARCH].translate(_DIGITS_ALIKE) for row in written]
    common = os.path.commonprefix(starts)  # noqa: RUF071
    # Lines of progress that are all alike have a common start too. A traceback rules that out.
    form = _PLAIN_MARGIN
    if any("Traceback" in row for row in written):
        form = _MARGIN
    margin = form.match(common)
    if not margin:
        return rows
    return [row[margin.end() :] for row in rows]
