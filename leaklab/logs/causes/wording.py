"""Phrases and findings that the causes share. Sizes are in powers of 1024, as in the logs that they are read from."""

from __future__ import annotations

import re
from collections.abc import Iterable

from leaklab.logs.parse.progress import Progress
from leaklab.logs.parse.request import Request
from leaklab.logs.parse.tracebacks import Site
from leaklab.logs.read.lines import Line
from leaklab.model.masking import masked
from leaklab.model.result import Finding, place
from leaklab.model.safe_text import shortened

PYTHON_FILE = re.compile(r"[\w.-]+\.py\b|(?:Cell|Input) In ?\[\d{1,6}\]")

_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}


def amount(count: float) -> str:
    """`819.59 MiB`, to the digit that TensorFlow prints."""
    for power, unit in ((5, "PiB"), (4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:,.2f}".rstrip("0").rstrip(".") + f" {unit}"
    return f"{count:.0f} B"


def code(text: str, length: int = 120) -> str:
    """Text of the log, as it stands in a sentence. Redaction knows it by the backticks."""
    return f"`{shortened(masked(text.replace('`', '')), length)}`"


def where(site: Site) -> str:
    """`net.py:31`. Any other name than a Python file's or a cell's may be any text at all."""
    name = place(site.file, None)
    return f"{name if PYTHON_FILE.fullmatch(name) else code(name)}:{site.number}"


def sentences(*parts: object) -> str:
    """Join those that apply."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def cite(lines: Iterable[Line | None]) -> list[str]:
    return [line.cited() for line in sorted({line for line in lines if line})]


def tensor(request: Request) -> str:
    """`2 GiB for a float32 tensor of shape [16, 512, 512, 128]`."""
    dtype = f"{_DTYPES.get(request.dtype, request.dtype)} " if request.dtype else ""
    noun = "array" if request.first.name == "numpy" else "tensor"
    shaped = f"one {dtype}{noun} of shape {request.shape}" if request.shape is not None else ""
    return " for ".join(filter(None, [amount(request.bytes) if request.bytes else "", shaped])) or "more memory"


def asked(request: Request, asker: str = "TensorFlow") -> str:
    """Who asked for what, from which allocator and on which line."""
    who = f"Op {code(request.op)}" if request.op else asker
    allocator = f" from {request.allocator}" if request.allocator else ""
    return f"{who} asked for {tensor(request)}{allocator}{at_line(request)}."


def at_line(request: Request) -> str:
    return f", at {where(request.site)}" if request.site else ""


def position(progress: Progress) -> str:
    """`step 40 of epoch 2`: the last that the log shows."""
    epoch = f"epoch {progress.epoch:,}" if progress.epoch is not None else ""
    step = f"step {progress.step:,}" if progress.step else ""
    return " of ".join(filter(None, [step, epoch]))


def when(request: Request) -> str:
    """` in evaluation, after step 5,000`, or nothing."""
    phase, progress = request.phase, request.progress
    if phase == "training" and progress.begun and not progress.trained:
        return " at the start of training"
    where = position(progress) if progress.trained else ""
    joint = "after" if progress.step else "in"
    return ",".join(filter(None, [f" in {phase}" if phase else "", f" {joint} {where}" if where else ""]))


def finding(request: Request, kind: str, summary: str, fix: str, lines: Iterable[Line | None] = ()) -> Finding:
    site = request.site
    return Finding(
        kind,
        summary,
        fix,
        cite([request.first.line, request.sized_by, request.progress.line, site and site.line, *lines]),
        memory=request.memory,
        file=site.file if site else None,
        line=site.number if site else None,
        holder=request.op,
        bytes=request.bytes,
    )
