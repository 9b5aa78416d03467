"""Joins lines that a terminal, PowerShell or a mail program broke at a fixed width."""

from __future__ import annotations

import re
from collections.abc import Iterator

from leaklab.logs.read import prefixes

_NARROWEST, _WIDEST = 40, 260
_MOST_PIECES = 40
_CAPITAL = re.compile(r"[A-Z][a-z]+[ :]")

_NEW_MESSAGE = re.compile(
    r"""\s*(?:
      \d{4}-\d\d-\d\d[ T]\d\d:\d\d | [IWEF]\d{4}\ \d\d: | [IWEF]\ \S{1,200}:\d+\] | (?:WARNING|INFO|ERROR|FATAL):
    | File\ [~"/] | Traceback\ \( | Cell\ In | <ipython-input | -+>\ +\d | Epoch\ \d | [Ss]tep\ +\d | \d+/\d+\ [\[━]
    | [\w.]{0,99}[A-Z]\w{0,60}(?:Error|Exception|Interrupt)(?::|$|\ {2}|\ \(see) | MemoryError | Killed$ | \^C
    | (?:Limit|InUse|MaxInUse|NumAllocs|MaxAllocSize|Size|Shape|Operator|Hint):\  | \[\[ | [$|+]
    | \S{1,200}:\ line\ \d | Process\ finished | zsh: | \{"
    | slurmstepd | srun: | Aborted | Segmentation\ fault | terminate\ called | If\ (?:the\ cause|this\ is\ caused)
    | Current\ allocation\ summary | Detected\ at | Caused\ by\ op | During\ handling | Reported\ by
    )""",
    re.VERBOSE,
)


def unwrapped(rows: list[str], as_written: list[str]) -> Iterator[tuple[int, str]]:
    """Each whole line, with the index of the row that it starts on."""
    # A program that cuts at a number of characters counts those of the colours too.
    widest = max(map(len, as_written))
    cut = {index + 1 for index, row in enumerate(as_written[:-1]) if len(row) == widest and "\x1b" in row}
    cut = cut if _NARROWEST <= widest <= _WIDEST else set()
    # A word that is longer than the width may have been left whole, and a redrawn bar is many lines in one.
    width = max((len(row) for row in rows if " " in row.strip() and "\r" not in row), default=0)
    rests = {index: rest for index in range(1, len(rows)) if (rest := _continuation(rows, index, width))}
    # The longest lines of any log have no room either, so where few agree on a width, a capital starts a message.
    if len({len(rows[index - 1]) for index in rests}) <= 1 and len(rests) <= 2:
        rests = {
            index: rest
            for index, rest in rests.items()
            if not (rows[index - 1][-1:].isalnum() and _CAPITAL.match(rest))
        }
    flush = sum(len(rows[index - 1].expandtabs()) >= width or index in cut for index in rests)
    mid_word = flush >= 0.6 * len(rests)
    cut = {index for index in cut if mid_word and _is_plain_continuation(rows[index])}
    rests.update({index: rows[index] for index in cut})
    start, pieces = 0, rows[:1]
    for index in range(1, len(rows)):
        if index in rests and index - start < _MOST_PIECES:
            pieces += ["" if index in cut else _gap(rows[index - 1], rests[index], width, mid_word), rests[index]]
        else:
            yield start, "".join(pieces)
            start, pieces = index, [rows[index]]
    yield start, "".join(pieces)


def _is_plain_continuation(row: str) -> bool:
    return prefixes.split(row).rest == row and not _NEW_MESSAGE.match(row)


def _continuation(rows: list[str], index: int, width: int) -> str:
    """What a row adds to the one before, if that one had no room for its first word."""
    before = rows[index - 1]
    if not _NARROWEST <= width <= _WIDEST:
        # PowerShell wraps only what came through standard error, and leaves the space at the break.
        if not (70 <= len(before) <= _WIDEST and before.endswith(" ")):
            return ""
        width = 0
    elif len(before) + len(rows[index]) < width - 8:
        return ""
    prefix, earlier = prefixes.split(rows[index]), prefixes.split(before)
    words = prefix.rest.split(None, 1)
    if not words or len(before.expandtabs()) + 2 + len(words[0]) <= width or _NEW_MESSAGE.match(prefix.rest):
        return ""
    if prefix.rest != rows[index] and (prefix.worker, prefix.timed) != (earlier.worker, earlier.timed):
        return ""
    # Source under a frame is indented, while a break leaves at most the space that it fell on.
    if prefix.rest.startswith(("  ", "\t")) and not before.endswith(":"):
        return ""
    # The longest line of a log that was never wrapped has no room either. A new sentence needs no joining.
    new_sentence = before.endswith((".", "***", '"}')) and not re.match(r"\s?(?:[\da-z]|The caller|Used )", prefix.rest)
    return "" if new_sentence else prefix.rest


def _gap(before: str, rest: str, width: int, mid_word: bool) -> str:
    if before.endswith(" ") or rest.startswith(" "):
        return ""
    if len(before.expandtabs()) < width:
        return "" if before.endswith("-") and before[-2:-1].isalpha() else " "
    broken_word = before.rpartition(" ")[2] + rest.partition(" ")[0]
    return "" if mid_word or len(broken_word) > width else " "
