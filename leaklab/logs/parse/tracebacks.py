"""Reads a traceback, Python's or IPython's, with the stack that TensorFlow adds for the op that failed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from leaklab.logs.parse.patterns import pattern
from leaklab.logs.read.lines import Line

_MOST_FUNCTIONS = 400
# Lines that may pass after the last one of a traceback before it counts as over.
_PATIENCE = 40

_START = pattern(r"Traceback \(most recent call last\)")
_OP_STACK = pattern(
    r"(?:Detected at node '?|Caused by op u?'|Original stack trace for u?')([^'\s]{1,300}?)(?:'|\s|defined at|$)"
)
_FRAMES = [
    pattern(r'File "(?P<file>[^"]{1,400})", line (?P<line>\d{1,7})(?:, in (?P<function>[\w<>.]{1,99}))?'),
    pattern(r"^ File (?P<file>[^\"]{1,400}?):(?P<line>\d{1,7})(?:, in (?P<function>[\w<>.]{1,99})|$)"),
    pattern(r"^ (?P<file>(?:Cell|Input) In \[\d{1,6}\]),(?: line (?P<line>\d{1,7}))?(?:,? in (?P<function>\w{1,99}))?"),
    pattern(r"^(?P<file><ipython-input-[\w-]{1,40}>|[~/A-Z.].{0,400}?\.py)\sin\s(?P<function>[\w<>.]{1,99})"),
]
_ARROW = pattern(r"^ -{1,9}> (\d{1,7})\s")
_NUMBERED_SOURCE = re.compile(r"\s{2,9}\d{1,6}(?:\s|$)")
_ERROR = r"(?:\w{1,60}\.){0,9}(?P<name>_?[A-Z]\w{0,60}(?:Error|Exception|Interrupt)|Exception)"
_RAISED = pattern(rf"{_ERROR}(?: \(see above for traceback\))?(?::(?P<message>.*)|$)")
_NODE = pattern(r"\[\[(?:\{\{)?[Nn]ode:? ([^\s}\]]{1,300})|^ Node: '([^']{1,300})'")
_DEFINED_AT = pattern(r"\(defined at (.{1,400}?):(\d{1,7})\)")
_EAGER_OP = pattern(r"\[Op:(\w{1,200})\]")
_LAYER = pattern(r"""Exception encountered when calling (?:layer ["']([^"']{1,99})["']|(\w{1,99})\.call)""")
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|[/\\][Ll]ib(?:64)?[/\\]python[\d.]*[/\\]|[/\\][Ll]ib[/\\](?:\w+|(?:concurrent"
    r"|multiprocessing"
    r"|asyncio)[/\\].*)\.py$|(?:^|[/\\])(?:tensorflow(?:_core)?[/\\]python|(?:tf_)?keras[/\\](?:src|engine"
    r"|utils|layers))[/\\]"
    r"|^<(?!ipython-input|stdin)|__autograph_generated|leaklab[/\\](?:capture|probes)[/\\]|\.pyx$|[/\\]pydev|[/\\]debugpy[/\\]|[/\\]bin[/\\][\w-]+$"
)


class Site(NamedTuple):
    file: str
    number: int
    line: Line


def is_users(file: str) -> bool:
    return not _LIBRARY.search(file)


@dataclass
class Crash:
    """One exception, with those chained to it."""

    line: Line | None = None
    name: str = ""
    message: str = ""
    op: str = ""
    op_dtype: str = ""
    layer: str = ""
    from_top: bool = False
    functions: list[str] = field(default_factory=list)
    _sites: dict[int, Site] = field(default_factory=dict)
    _section: int = 0
    _op_section: int | None = None
    _building: bool = False
    _file: str = ""
    _previous: str = ""

    @property
    def site(self) -> Site | None:
        """The user's innermost line: where the op was made if that is known, else in the first stack that has one."""
        return self._sites.get(self._op_section or -1) or next(iter(self._sites.values()), None)

    def read(self, line: Line, lowered: str) -> bool:
        """Take in a line, and say whether it is a frame or quoted source, which must not be read as a message."""
        text, previous, self._previous = line.text, self._previous, ""
        if "recent" in lowered and _START.search(text):
            self._section += 1
        elif match := _OP_STACK.search(text):
            self._section += 1
            self._op_section = self._op_section or self._section
            self.op = self.op or match[1]
            self._building = not match[0].startswith("Detected")
        elif match := next(filter(None, (frame.search(text) for frame in _FRAMES)), None):
            self._enter(
                match["file"], match["line"] if "line" in match.re.groupindex else None, match["function"], line
            )
            self._previous = "frame"
        elif self._file and (match := _ARROW.search(text)):
            self._enter(self._file, match[1], None, line)
        elif self._file and not self.name and _NUMBERED_SOURCE.match(text):
            pass
        elif match := raised(text, in_traceback=True):
            if not self.name:
                self.line, self.name, self.message = line, match["name"], (match["message"] or "").strip()
            self._read_details(line, previous)
            return False
        elif previous == "frame" and text.startswith(("    ", "\t")) and "OOM when" not in text:
            pass
        else:
            self._read_details(line, previous)
            return False
        return True

    def _enter(self, file: str, number: str | None, function: str | None, line: Line) -> None:
        if not self.functions:
            self.from_top = function in (None, "<module>", "_run_module_as_main") or "ipython" in file
        # A session's op was made while the graph was built, which says nothing of when it ran.
        if len(self.functions) < _MOST_FUNCTIONS and not self._building:
            self.functions.append(function or "")
        self._file = file
        if number and is_users(file) and len(self._sites) < _MOST_FUNCTIONS:
            self._sites[self._section] = Site(file, int(number), line)

    def _read_details(self, line: Line, previous: str) -> None:
        text = line.text
        if match := _NODE.search(text):
            self.op = self.op or match[1] or match[2]
            # "Graph execution error:" is followed by a stack, and the message itself stands just above the node.
            if match[1] and previous and (not self.message or self.message.endswith((":", "found."))):
                self.message = previous
            if dtype := re.search(r"\b(?:T|dtype)=DT_(\w{1,12})", text):
                self.op_dtype = self.op_dtype or dtype[1].lower()
        if (match := _DEFINED_AT.search(text)) and self._op_section is None and is_users(match[1]):
            self._section += 1
            self._op_section = self._section
            self._sites[self._section] = Site(match[1], int(match[2]), line)
        if match := _EAGER_OP.search(text):
            if not match[1].startswith("__inference_"):
                self.op = self.op or match[1]
            elif len(self.functions) < _MOST_FUNCTIONS:
                self.functions.append(match[1].removeprefix("__inference_").rstrip("0123456789").rstrip("_"))
        if match := _LAYER.search(text):
            self.layer = self.layer or match[1] or match[2]
        self._previous = text.strip()


def raised(text: str, *, in_traceback: bool = False) -> re.Match[str] | None:
    """`ValueError: …` at the start of a line. Under a traceback it may follow a prefix of any form."""
    if "Error" not in text and "Exception" not in text and "Interrupt" not in text:
        return None
    match = _RAISED.match(text.lstrip())
    if match or not in_traceback or text.startswith("  "):
        return match
    match = _RAISED.search(text, 0, 300)
    return _RAISED.match(text, match.start()) if match and match["message"] is not None else None


class Tracebacks:
    """Follows one worker's output from one traceback to the next."""

    def __init__(self) -> None:
        self.crash: Crash | None = None
        self._patience = 0
        self._chained = False

    @property
    def open(self) -> bool:
        return self._patience > 0

    def close(self) -> None:
        self._patience = 0

    def read(self, line: Line, lowered: str) -> bool:
        """As Crash.read."""
        if line.level:
            return False
        starts = "recent" in lowered and bool(_START.search(line.text))
        if "above exception" in lowered:
            self._chained = True
        if starts and self.crash and self.crash.name and not self._chained:
            self.close()
        if not self.open:
            # A paste may begin anywhere in a traceback.
            if not (starts or raised(line.text) or ('file "' in lowered and _FRAMES[0].search(line.text))):
                return False
            self.crash = Crash()
        assert self.crash
        self._chained &= not starts
        was_open, quoted = self.open, self.crash.read(line, lowered)
        self._patience = _PATIENCE if quoted or not was_open else self._patience - 1
        return quoted
