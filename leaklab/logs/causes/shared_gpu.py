"""Whether the job had the whole card, or another process or a setting left it only a part."""

from __future__ import annotations

import re
from typing import NamedTuple

from leaklab.logs.causes.wording import amount, code
from leaklab.logs.parse.context_messages import Clue
from leaklab.logs.parse.request import Request
from leaklab.logs.parse.scan import Failure, Scan
from leaklab.logs.read.lines import Line

MIB, GIB = 2**20, 2**30

# The least memory, in GiB, that a card of this name is sold with. Since 2.5, TensorFlow logs only the name.
_CARDS = {
    r"H200": 141,
    r"H100|H800": 80,
    r"A6000|A40\b|L40|RTX 8000|RTX 6000 Ada": 44,
    r"A100\b|A800\b": 40,
    r"RTX 5090(?! Laptop)": 32,
    r"RTX [34]090(?! Laptop)|A10G?\b|L4\b|A30\b|TITAN RTX|P40\b|A5000(?! Laptop)": 22,
    r"V100|T4\b|RTX 4080(?! Laptop)|A4000(?! Laptop)": 15,
    r"P100|K80|TITAN (?:X|V)|[12]080 Ti|RTX 3080(?! Laptop| Ti Laptop)|RTX 4070(?! Laptop)": 10,
    r"RTX [23]070|RTX 2080|GTX 10[78]0|RTX 40[678]0": 8,
    r"RTX [23]060|GTX 1660": 6,
}


class Doubt(NamedTuple):
    """A sentence that says how much of the card the job lacked, and the lines that show it."""

    sentence: str
    lines: list[Line]


def device_of(request: Request, scan: Scan) -> Clue | None:
    """The line that created the failing worker's device. Where workers cannot be told apart, the smallest."""
    index = re.search(r"(?:GPU[_:]|async_)(\d+)", request.allocator or request.first.device or "")
    devices = [clue for clue in scan.clues.all("device") if not index or clue.said["device"] == f"GPU:{index[1]}"]
    own = [clue for clue in devices if clue.line.worker == request.first.line.worker]
    return min(own or devices, key=pool_bytes, default=None)


def pool_bytes(device: Clue) -> int:
    return int(device.said["megabytes"]) * MIB


def limit_of(request: Request, failure: Failure, scan: Scan) -> int | None:
    """The most that the allocator may hand out."""
    device = device_of(request, scan) if request.memory == "gpu" else None
    figures = failure.pool.figures
    return figures.get("limit") or request.first.limit or (device and pool_bytes(device)) or figures.get("card_total")


def card_bytes(device: Clue | None, scan: Scan) -> int | None:
    if totals := [clue.bytes("total") for clue in scan.clues.all("card")]:
        return min(totals)
    name = device.said.get("name", "") if device else ""
    # A slice of a card, under MIG or a hypervisor, has less than its name says.
    if re.search(r"MIG|GRID|-\d+[ABCQ]\b", name):
        return None
    if stated := re.search(r"\b(\d{1,3}) ?GB", name):
        return int(stated[1]) * GIB
    return next((size * GIB for names, size in _CARDS.items() if re.search(rf"\b(?:{names})", name)), None)


def cap(request: Request, failure: Failure, scan: Scan) -> Doubt | None:
    """A pool of a round size, or far below what was free, was set by the program."""
    device, limit = device_of(request, scan), limit_of(request, failure, scan)
    card = card_bytes(device, scan)
    if not (device and card and limit) or limit > 0.6 * card:
        return None
    free = [clue.bytes("free") for clue in scan.clues.all("card free") if "total" not in clue.said]
    round_size = limit % MIB == 0 and (limit // MIB % 512 == 0 or limit // MIB % 500 == 0)
    if not (round_size or (free and limit < 0.7 * min(free) - GIB / 2)):
        return None
    return Doubt(
        f"The pool is only {amount(limit)} on a card of {amount(card)}, which looks like a `memory_limit` or"
        " `per_process_gpu_memory_fraction` in the program.",
        [device.line],
    )


def neighbour(request: Request, failure: Failure, scan: Scan) -> Doubt | None:
    """What shows that something else held the card."""
    if request.memory != "gpu":
        return None
    device, figures = device_of(request, scan), failure.pool.figures
    if request.first.name == "context":
        return Doubt("The card had no room even for CUDA's context, before this job had allocated anything.", [])
    if "card_total" in figures and "in_use" in figures:
        others = figures["card_total"] - figures["card_free"] - max(figures["in_use"], figures.get("peak", 0))
        if others > 0.4 * figures["card_total"]:
            said = (
                f"About {amount(others)} of the card's {amount(figures['card_total'])} is neither free nor this job's."
            )
            return Doubt(said, [failure.pool.lines["card_total"]])
    if not cap(request, failure, scan) and (doubt := _small_pool(device, scan)):
        return doubt
    return _refused_by_driver(request, failure, scan)


def others_listed(scan: Scan) -> str:
    """The largest holders in a pasted `nvidia-smi`."""
    rows = sorted(scan.clues.all("card process"), key=lambda clue: -clue.bytes("used"))[:3]
    listed = [f"{code(row.said['name'])} (pid {row.said['pid']}, {amount(row.bytes('used'))})" for row in rows]
    return f"nvidia-smi lists {', '.join(listed)}." if listed else ""


def _small_pool(device: Clue | None, scan: Scan) -> Doubt | None:
    card = card_bytes(device, scan)
    if device:
        own, bus = pool_bytes(device), device.said.get("bus")
        twins = [clue for clue in scan.clues.all("device") if bus and clue.said.get("bus") == bus]
        first = max(twins, key=pool_bytes, default=device)
        if pool_bytes(first) > 2 * own:
            return Doubt(
                f"Two processes opened the same card ({code(bus or '')}): one reserved {first.said['megabytes']} MB,"
                f" which left the other {device.said['megabytes']} MB.",
                [first.line, device.line],
            )
        # Windows keeps a GiB or two of any card for itself.
        if (own < card / 2 and card - own > 3 * GIB) or own < card / 6 if card else own < 0.4 * GIB:
            name = code(device.said["name"]) if "name" in device.said else "the card"
            whole = f", which has about {amount(card)}" if card else ""
            return Doubt(f"TensorFlow got only {device.said['megabytes']} MB of {name}{whole}.", [device.line])
        return None
    at_start = [clue for clue in scan.clues.all("card free") if "total" not in clue.said]
    least = min(at_start, key=lambda clue: clue.bytes("free"), default=None)
    if least and card and least.bytes("free") < card / 2:
        said = f"Only {amount(least.bytes('free'))} of the card's {amount(card)} was free when the job started."
        return Doubt(said, [least.line])
    return None


def _refused_by_driver(request: Request, failure: Failure, scan: Scan) -> Doubt | None:
    """The allocator asks the driver only for what was free at the start, so someone has taken it since."""
    refusals, limit = scan.warnings.get("driver"), limit_of(request, failure, scan)
    if not refusals:
        return None
    largest, smallest = refusals.largest.bytes or 0, refusals.latest.bytes or 0
    lines = [refusals.largest.line, refusals.latest.line]
    held = failure.pool.reserved or failure.pool.figures.get("peak")
    if held and limit:
        # A request beyond what is left of the limit never reaches the driver.
        if held < 0.6 * limit and held + (request.bytes or 0) < 0.9 * limit:
            return Doubt(f"The driver gave this job only {amount(held)} of the {amount(limit)} it expected.", lines)
    elif smallest < largest / 3 and (not limit or largest > 0.6 * limit):
        said = f"The driver refused {amount(largest)}, and then ever smaller amounts down to {amount(smallest)}."
        return Doubt(said, lines)
    return None
