"""The line of `%leaklab`: its options, and the statement after them."""

import pytest

from leaklab import LeaklabError
from leaklab.notebook.magic_options import MagicOptions, parse


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", MagicOptions()),
        ("-h", MagicOptions(help=True)),
        ("--lab step()", MagicOptions("step()", lab=True)),
        ("-n5 --as=run step()", MagicOptions("step()", steps=5, name="run")),
        ("-n\u30005\u3000step()", MagicOptions("step()", steps=5)),
        ("--explain 'dead job.log'", MagicOptions(explain="dead job.log")),
        ("""-o "it's"#1.leaklab""", MagicOptions(path="it's#1.leaklab")),
        (r"-o C:\runs\new.leaklab", MagicOptions(path=r"C:\runs\new.leaklab")),
        ("--stall-after 1.5 --on-stall stop", MagicOptions(stall_after=1.5, on_stall="stop")),
        ("--limit '84 GB' x", MagicOptions("x", limit="84 GB")),
        ("--total-steps 1e6 x", MagicOptions("x", total_steps=1_000_000)),
    ],
)
def test_options_are_read(line, expected):
    assert parse(line) == expected


@pytest.mark.parametrize(
    "statement",
    ["print('a  b',   \"c\")", "x  # it's", "-x", "-norm(x)", "x --lab -n 3", "'text'.upper()", r"f('\'')"],
)
@pytest.mark.parametrize("options", ["", "--lab ", " -n 3  "])
def test_the_statement_stays_as_it_was_typed(options, statement):
    assert parse(options + statement).statement == statement


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-n 0 x", "--steps takes a number from 1 up"),
        ("-n step()", "argument -n/--steps: invalid int value: 'step()'"),
        ("--stall-after nan x", "--stall-after takes a number of seconds above 0"),
        ("--as 3d x", "--as takes the name of a variable, and '3d' is none"),
        ("--lab -o file x", "--lab does not go with -o, --stall-after or --on-stall"),
        ("--explain 'dead job.log", "argument --explain: expected one argument"),
        ("--step 3 x", "unrecognized arguments: --step 3"),
    ],
)
def test_a_wrong_line_names_its_cause(line, cause):
    with pytest.raises(LeaklabError) as raised:
        parse(line)
    assert str(raised.value) == f"{cause}; see %leaklab --help"
