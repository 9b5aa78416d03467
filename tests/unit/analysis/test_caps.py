"""The ways in which people cap a buffer, and the look-alikes that cap nothing."""

import textwrap

import pytest

from leaklab.analysis.caps.cap import cap_of
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import follow
from leaklab.analysis.series.timeline import Timeline
from leaklab.analysis.symptoms.containers import adding_line
from leaklab.model.site import Site
from leaklab.model.units import KB
from leaklab.recording import records
from tests.support import made_up

FILE = "/job/train.py"
ITEM = 100 * KB
STEPS = 400
CAPACITY = 5000
NUMBERS = {"memory.capacity": CAPACITY, "N": CAPACITY, "args.size": CAPACITY, "memory.warm_up": 1000}


def in_a_class(add, more=""):
    """Return a program whose `Memory.add` has this body."""
    return (
        "class Memory:\n"
        "    def __init__(self, capacity):\n"
        "        self.capacity = capacity\n"
        "        self.items = []\n"
        "        self.at = 0\n"
        "        self.full = False\n"
        "    def add(self, item):\n"
        f"{textwrap.indent(add, ' ' * 8)}\n"
        f"{textwrap.indent(more, ' ' * 4)}\n"
        "memory = Memory(options.size)\n"
        "for step in range(10**6):\n"
        "    memory.add(observe())\n"
    )


def in_a_loop(body, before=""):
    return f"items = []\n{before}\nfor step in range(10**6):\n{textwrap.indent(body, ' ' * 4)}\n"


def censuses(source, numbers, **fields):
    path, parent = "items", None
    if "self.items" in source:
        path, parent = "memory.items", "memory"
    for step in (10, 50, 100, 200, STEPS):
        given = {"type": "list", "bytes": step * ITEM, "length": step}
        given.update({name: value(step) for name, value in fields.items()})
        parts = records.Parts(arrays=given["bytes"])
        holders = [records.Holder(path, parent, scope=Site(FILE, 0), parts=parts, **given)]
        if parent:
            holders.append(records.Holder(parent, None, "Memory", given["bytes"]))
        yield records.Census(holders=holders, numbers=numbers(step), t=step / made_up.STEPS_A_SECOND)


def run(source, numbers=lambda step: NUMBERS, samples=range(1, STEPS + 1, 3), **fields):
    steps = [made_up.sample(step, step * ITEM) for step in samples]
    return [records.Source(FILE, source), *steps, *censuses(source, numbers, **fields)]


def cap_in(source, **more):
    recording = made_up.recording(*run(source, samples=(1, 10, 50, 100, 200, STEPS), **more))
    evidence = Evidence(recording, Timeline.of(recording))
    holder = next(iter(follow(evidence.censuses).values()))
    filled_at = adding_line(holder, evidence)
    assert filled_at is not None or "filled" in more
    return cap_of(holder, filled_at, evidence)


APPEND = "self.items.append(item)"
TURN = "self.at = (self.at + 1) % self.capacity"
STORE = "self.items[self.at] = item"
GUARDED = in_a_class(f"if len(self.items) < self.capacity:\n    {APPEND}")
SIZED = "def __len__(self):\n    return len(self.items)\ndef drop(self):\n    self.items.pop(0)"


def called_so(lines):
    """Return a program whose `Memory.add` only appends, and whose loop has this body."""
    return in_a_class(APPEND, SIZED).replace("    memory.add(observe())", textwrap.indent(lines, " " * 4))


CAPPED = [
    called_so("if len(memory) < N:\n    memory.add(0)"),
    called_so("if len(memory) >= memory.capacity:\n    memory.drop()\nmemory.add(0)"),
    called_so("memory.add(0)\nif len(memory.items) > N:\n    memory.items.pop(0)"),
    GUARDED,
    in_a_class(f"if self.capacity > len(self.items):\n    {APPEND}"),
    in_a_class(f"if len(self.items) + 1 <= self.capacity and item.is_good:\n    {APPEND}"),
    in_a_class(f"if len(self.items) >= self.capacity:\n    {STORE}\nelse:\n    {APPEND}"),
    in_a_class(f"if not len(self.items) >= self.capacity:\n    {APPEND}"),
    in_a_class(f"if len(self.items) == self.capacity:\n    return\n{APPEND}"),
    in_a_class(f"if self.at < self.capacity:\n    {APPEND}\n    self.at += 1"),
    in_a_class(f"if self.at < self.capacity:\n    {APPEND}\nself.at = min(self.at + 1, self.capacity)"),
    in_a_class(f"if len(self) < self.capacity:\n    {APPEND}", "def __len__(self):\n    return len(self.items)"),
    in_a_class(f"if not self.done():\n    {APPEND}", "def done(self):\n    return len(self.items) >= self.capacity"),
    in_a_class(f"if self.capacity is None or len(self.items) < self.capacity:\n    {APPEND}"),
    in_a_class(f"if len(self.rewards) < self.capacity:\n    self.rewards.append(0)\n    {APPEND}"),
    in_a_class(f"if self.at >= len(self.items):\n    {APPEND}\nelse:\n    {STORE}\n{TURN}"),
    in_a_class(f"if len(self.items) == self.at:\n    {APPEND}\nself.at += 1\nself.at %= self.capacity"),
    in_a_class(
        f"if self.full:\n    {STORE}\nelse:\n    {APPEND}\n"
        "self.at += 1\nif self.at == self.capacity:\n    self.at = 0\n    self.full = True"
    ),
    in_a_class(f"{APPEND}\nif len(self.items) > self.capacity:\n    self.items.pop(0)"),
    in_a_class(f"if len(self.items) == self.capacity:\n    del self.items[0]\n{APPEND}"),
    in_a_class(f"{APPEND}\nif len(self.items) > self.capacity:\n    self.items = self.items[1:]"),
    in_a_class(f"{APPEND}\nif self.capacity and len(self.items) > self.capacity:\n    self.items.popleft()"),
    in_a_class("self.items.extend(item)\nwhile len(self.items) > self.capacity:\n    self.items.pop(0)"),
    in_a_class(f"{APPEND}\nself.items = self.items[-self.capacity:]"),
    in_a_class("self.items = (self.items + [item])[-self.capacity:]"),
    in_a_class(f"{APPEND}\ndel self.items[:-self.capacity]"),
    in_a_class("self.items += item\nover = len(self.items) - self.capacity\nif over > 0:\n    self.items[0:over] = []"),
    in_a_class(
        f"{APPEND}\nself.evict()",
        "def evict(self):\n    if len(self.items) > self.capacity:\n        self.items.pop(0)",
    ),
    in_a_class(
        f"if self.at < self.capacity:\n    {APPEND}\n    self.at += 1\nelse:\n    self.items.popleft()\n    {APPEND}",
        "def clear(self):\n    self.items.clear()\n    self.at = 0",
    ),
    in_a_class(
        f"if len(self.items) < self.capacity:\n    {APPEND}", "def load(self, old):\n    self.items.extend(old)"
    ),
    in_a_loop("if len(items) < 5_000:\n    items.append(step)"),
    in_a_loop("if len(items) < LIMIT:\n    items.append(step)", "LIMIT = int(5 * 10**3)"),
    in_a_loop("if step < N:\n    items.append(step)\nelse:\n    items[step % N] = step"),
    in_a_loop("items.append(step)\nif len(items) > args.size:\n    items.pop(0)"),
    in_a_loop("items.append(step)\nif len(items) >= N:\n    save(items)\n    items = []"),
    in_a_loop("items.append(step)\nif step % 100 == 0:\n    items = items[-N:]"),
    in_a_loop("for _ in range(4):\n    items.append(step)\nitems[:] = items[-N:]"),
    in_a_loop("items.append(step)\nif len(items) < 100:\n    continue\nif len(items) > N:\n    items.pop(0)"),
    in_a_loop("if len(items) == N:\n    items.pop(0)\nitems.append(step)", "for _ in range(50):\n    items.append(0)"),
    "def push(items, most):\n    if len(items) < most:\n        items.append(0)\nwhile True:\n    push(items, N)",
]

CAPPED_DICTS = [
    in_a_loop("items[step % N] = step"),
    in_a_loop("slot = step % N\nitems[slot] = step"),
    in_a_loop("items[step] = step\nif len(items) > N:\n    items.popitem(last=False)"),
    in_a_loop("if len(items) >= N:\n    del items[next(iter(items))]\nitems[step] = step"),
    in_a_class(f"{STORE}\n{TURN}"),
]

NOT_CAPPED = [
    called_so("if len(others) < N:\n    memory.add(0)"),
    called_so("if len(memory) < N:\n    memory.add(0)\nmemory.add(1)"),
    called_so("if len(memory) >= N:\n    memory.drop()\nmemory.add(0)\nmemory.add(1)"),
    in_a_class(APPEND),
    in_a_class(f"{APPEND}\nif len(self.items) > self.warm_up:\n    self.train()"),
    in_a_class(f"{APPEND}\nif len(self.items) < self.warm_up:\n    return\nself.train()"),
    in_a_class(f"{APPEND}\nif len(self.items) % 100 == 0:\n    print(len(self.items))"),
    in_a_class(f"{APPEND}\n{TURN}"),
    in_a_class(f"if len(self.items) > self.capacity:\n    {APPEND}"),
    in_a_class(f"if len(self.items) < self.capacity:\n    {APPEND}\nelse:\n    {APPEND}"),
    in_a_class(f"if len(self.items) < self.capacity or item.is_rare:\n    {APPEND}"),
    in_a_class(f"if len(self.others) < self.capacity:\n    {APPEND}"),
    in_a_class(f"if self.at < self.capacity:\n    {APPEND}"),
    in_a_class(f"if self.at < self.capacity:\n    {APPEND}\n{TURN}"),
    in_a_class(f"if self.at < self.capacity:\n    {APPEND}\n    self.at += 1", "def restart(self):\n    self.at = 0"),
    in_a_class(f"count = 0\nwhile count < self.capacity:\n    {APPEND}\n    count += 1"),
    in_a_class(f"if self.at >= len(self.items):\n    {APPEND}\nelse:\n    {STORE}\nself.at += 1"),
    in_a_class(f"if len(self.items) >= self.capacity:\n    self.capacity *= 2\n{APPEND}"),
    in_a_class(f"{APPEND}\nif len(self.items) > self.capacity:\n    self.others.pop(0)"),
    in_a_class(f"{APPEND}\nif len(self.items) > self.capacity:\n    recent = self.items[-self.capacity:]"),
    in_a_class(f"{APPEND}\n{APPEND}\nif len(self.items) > self.capacity:\n    self.items.pop(0)"),
    in_a_class("self.items.extend(item)\nif len(self.items) > self.capacity:\n    self.items.pop(0)"),
    in_a_class(f"{APPEND}\nif self.evicts and len(self.items) > self.capacity:\n    self.items.pop(0)"),
    in_a_class(f"{APPEND}\nif self.most is not None and len(self.items) > self.most:\n    self.items.pop(0)"),
    in_a_class(APPEND, "def never_called(self):\n    self.items = self.items[-self.capacity:]"),
    in_a_class(APPEND)
    + "class Other:\n    def add(self):\n        self.items = self.items[-9000:]\nwhile 1: other.add()",
    in_a_loop("for _ in range(4):\n    items.append(step)\nif len(items) > N:\n    items.pop(0)"),
    in_a_loop("items.append(step)") + "items = items[-N:]",
    in_a_loop("items.append(step)\nif args.trims:\n    items = items[-N:]"),
    in_a_loop("items.append(step)", "while len(items) < N:\n    items.append(0)"),
    in_a_loop("for turn in range(9):\n    if turn < N:\n        items.append(step)"),
    in_a_loop("if len(items) < 2 * step:\n    items.append(step)"),
    in_a_loop("if len(items) < most:\n    items.append(step)", "most = float('inf')"),
    "items = []\nstep = 0\nwhile step < N:\n    items.append(step)\n    step += 1",
    "items = []\nwhile len(items) < N:\n    items.append(predict())",
    in_a_loop("if step >= N:\n    break\nitems.append(step)"),
    in_a_loop("if len(items) < 300:\n    items.append(step)"),  # It has 400.
]

NOT_CAPPED_DICTS = [
    in_a_loop("items[step] = step % N"),
    in_a_loop("items['step %d' % N] = step"),
    in_a_loop("items[form % step] = step"),
    in_a_loop("items[step // N, step % N] = step"),
    in_a_loop("items[step].append(step)\nif len(items[step]) > N:\n    items[step].pop(0)"),
]


def a_dict(step):
    return "dict"


@pytest.mark.parametrize("source", CAPPED, ids=range(len(CAPPED)))
def test_a_capped_list_has_its_capacity(source):
    assert cap_in(source).capacity == CAPACITY


@pytest.mark.parametrize("source", CAPPED_DICTS, ids=range(len(CAPPED_DICTS)))
def test_a_capped_dict_has_its_capacity(source):
    assert cap_in(source, type=a_dict).capacity == CAPACITY


@pytest.mark.parametrize("source", NOT_CAPPED, ids=range(len(NOT_CAPPED)))
def test_what_only_looks_like_a_cap_on_a_list_is_none(source):
    assert cap_in(source) is None


@pytest.mark.parametrize("source", NOT_CAPPED_DICTS, ids=range(len(NOT_CAPPED_DICTS)))
def test_what_only_looks_like_a_cap_on_a_dict_is_none(source):
    assert cap_in(source, type=a_dict) is None


def test_the_jobs_own_value_beats_that_of_the_source():
    source = in_a_loop("if len(items) < N:\n    items.append(step)", "N = 700")

    assert cap_in(source).capacity == CAPACITY
    assert cap_in(source, numbers=lambda step: {}).capacity == 700


def test_a_capacity_is_followed_through_the_constructor():
    source = GUARDED.replace("options.size", "capacity=SIZE") + "SIZE = 900"

    assert cap_in(source, numbers=lambda step: {}).capacity == 900


def test_a_limit_that_rises_with_the_steps_is_no_cap():
    assert cap_in(GUARDED, numbers=lambda step: {"memory.capacity": 1000 + step}) is None


def test_a_cap_on_the_number_of_items_does_not_end_the_growth_of_each():
    assert cap_in(GUARDED, length=lambda step: min(step, 50)) is None


def test_a_capped_buffer_is_bounded_and_its_finding_says_what_to_lower():
    result = made_up.result_of(*run(GUARDED, dtype=lambda step: "float64"))
    (finding,) = result.findings

    assert result.verdict == "bounded"
    assert finding.ceiling_bytes == pytest.approx(CAPACITY * ITEM, rel=0.02)
    assert "The code at train.py:8 caps it at self.capacity, which is 5,000." in finding.evidence
    assert "lower self.capacity from 5,000" in finding.fix
    assert "uint8" in finding.fix


def test_a_cap_of_unknown_value_is_no_leak_and_promises_no_ceiling():
    result = made_up.result_of(*run(GUARDED, numbers=lambda step: {}))

    assert result.verdict == "bounded"
    assert result.forecast.plateau_bytes is None
    assert "not known" in result.summary


def test_a_list_of_fixed_length_ends_when_its_slots_are_filled():
    fixed = {"length": lambda step: CAPACITY, "slots": lambda step: CAPACITY, "filled": lambda step: step}
    result = made_up.result_of(*run(in_a_loop("items[slot()] = step"), **fixed))
    (finding,) = result.findings

    assert result.verdict == "bounded"
    assert finding.summary.startswith("items keeps 400 items, of at most 5,000.")
    assert finding.ceiling_bytes == pytest.approx(CAPACITY * ITEM, rel=0.02)


def test_a_list_that_gains_placeholders_has_no_fixed_length():
    padded = {"slots": lambda step: step, "filled": lambda step: step // 2}

    assert cap_in(in_a_loop("items.append(step)"), **padded) is None
