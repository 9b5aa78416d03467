"""Seeded: the same cases run every time."""

import functools
import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leaklab
from tests.support.logs import fuzz, messages
from tests.support.logs.disguises import DISGUISES, PREFIXES
from tests.support.logs.jobs import JOBS, NET, exhausted

seeded = settings(derandomize=True, deadline=None, max_examples=50, database=None)
# These choose a width at random, and each width breaks other words.
SEEDS = {"hard wrap": 3, "word wrap": 3}


@functools.cache
def essence(text):
    """What no disguise may change. Evidence and the worker's name do."""
    answer = leaklab.explain(text=text)
    kinds = [finding.kind for finding in answer.findings]
    return (
        answer.memory,
        answer.fatal,
        answer.requested_bytes,
        answer.shape,
        kinds,
        answer.file,
        answer.line,
        answer.step,
    )


def jobs_for(disguise):
    """All jobs, but a third of them for each prefix, since one piece of code takes all prefixes off."""
    if disguise not in PREFIXES:
        return list(JOBS.items())
    first = list(PREFIXES).index(disguise) % 3
    return list(JOBS.items())[first::3]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguise_changes_no_answer(disguise):
    changed = {}
    for name, job in jobs_for(disguise):
        for seed in range(SEEDS.get(disguise, 1)):
            disguised = DISGUISES[disguise](job.text, random.Random(f"{name}{seed}"))
            if essence(disguised) != essence(job.text):
                changed[name] = essence(disguised), essence(job.text)

    assert not changed, "\n".join(map(str, changed.items()))


@seeded
@given(
    st.lists(st.integers(1, 5000), max_size=5), st.sampled_from([("half", 2), ("float", 4), ("int64", 8), ("bool", 1)])
)
def test_the_request_is_the_shape_times_the_element(shape, element):
    answer = leaklab.explain(text=exhausted(shape, NET, dtype=element[0]))

    assert (answer.shape, answer.requested_bytes) == (shape, messages.floats(shape) // 4 * element[1])


@seeded
@given(st.lists(st.tuples(st.integers(1, 900), st.integers(1, 900)), min_size=1, max_size=30), st.booleans())
def test_the_pool_adds_up_and_is_called_fragmented_only_if_the_request_would_fit(pairs, old):
    chunks = [size * messages.MIB for used, free in pairs for size in (used, -free)]
    used, free = (sum(sizes) * messages.MIB for sizes in zip(*pairs, strict=True))
    answer = leaklab.explain(text=messages.dump(messages.GIB, chunks, old=old))
    state = answer.allocator

    assert state.in_use_bytes == pytest.approx(used, rel=0.005)
    assert (state.reserved_bytes, state.largest_hole_bytes) == (used + free, -min(chunks))
    assert sum(state.layout) / len(state.layout) == pytest.approx(used / (used + free), abs=0.01)
    assert answer.findings[0].kind != "fragmentation" or free >= messages.GIB


@seeded
@given(st.lists(st.integers(2**20, 2**34), min_size=1, max_size=8))
def test_warnings_are_never_fatal_and_the_largest_is_named(sizes):
    answer = leaklab.explain(text=messages.log(*map(messages.large_allocation, sizes)))

    assert (answer.memory, answer.fatal, answer.requested_bytes) == ("host", False, max(sizes))


@seeded
@given(st.text(st.characters(exclude_characters=string.ascii_letters), min_size=1))
def test_text_without_words_is_no_shortage(text):
    # Given letters, Hypothesis tries the strings in leaklab's source, such as "MemoryError".
    result = leaklab.explain(text=f"starting\n{text}").to_dict()

    assert json.loads(json.dumps(result))["memory"] == "none"


def test_mangled_logs_get_a_whole_answer():
    for seed in range(100):
        fuzz.check(fuzz.mangled(random.Random(seed)))
