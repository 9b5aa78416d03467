"""The accuracy benchmark's programs agree with their truth. `check_plants` measures them for real."""

import ast
import itertools
import symtable
from string import Template

from benchmarks.accuracy.generate import generate, hosts_for
from benchmarks.accuracy.plants import DECOYS, FAULTS, PLANTS
from benchmarks.accuracy.plants.plant import Needs
from benchmarks.accuracy.program import Part, build
from benchmarks.accuracy.source import block
from benchmarks.accuracy.truth import Truth


def program_of(name, first_step=0, cut_at=None):
    part = Part(PLANTS[name], steps=400, size=100e6, first_step=first_step)
    return build([part], hosts_for([part.plant])[0], noise_bytes=1, pause=0, cut_at=cut_at)


def test_programs_are_python_and_hide_their_answers(tmp_path):
    for program in itertools.islice(generate(seed=1), 44):
        for text in program.files.values():
            ast.parse(text)
            assert "# <-" not in text
        assert all(fault.lines and fault.bytes for fault in program.truth.faults)
    program.write(tmp_path)
    assert Truth.read(tmp_path) == program.truth


def test_the_truth_names_the_planted_line():
    program = program_of("list-of-arrays")
    (place,) = program.truth.faults[0].lines
    file, number = place.split(":")
    assert "predictions.append" in program.files[file].splitlines()[int(number) - 1]


def test_a_cut_leaves_what_had_been_planted_by_then():
    assert program_of("list-of-arrays", first_step=200, cut_at=250).truth.faults[0].bytes == 25e6
    assert program_of("list-of-arrays", first_step=200, cut_at=200).truth.verdicts == {"steady", "bounded"}


def test_a_buffer_grows_until_it_is_full():
    assert program_of("full-deque", cut_at=150).truth.still_grows
    assert not program_of("full-deque", cut_at=250).truth.still_grows
    assert program_of("filling-deque").truth.still_grows


def test_plants_that_may_share_a_program_share_no_global():
    """Two plants of one kind never do, and nor do two that feed the training."""
    owners = {}
    for plant in FAULTS + DECOYS:
        if plant.needs is Needs.DATASET or "spike" in plant.verdicts:
            continue
        setup = Template(block(plant.setup)).substitute(floats=1, rows=1, steps=1, events=1)
        for symbol in symtable.symtable(setup, plant.name, "exec").get_symbols():
            if symbol.is_assigned():
                owner = (plant.role, plant.kinds[0])
                assert owners.setdefault(symbol.get_name(), owner) == owner
    assert "journal" in owners
