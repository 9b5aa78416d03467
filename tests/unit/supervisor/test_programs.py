"""What the words after `leaklab run` are taken for, and what each Python of the job is handed."""

import os

import pytest

from leaklab.model.errors import LeaklabError
from leaklab.supervisor import interpreters, programs
from leaklab.supervisor.options import Program
from leaklab.watcher.session import handing_over

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs shebangs")


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A working folder, and a folder on PATH that has a Python, a console script and a shell."""
    tools = tmp_path / "bin"
    tools.mkdir()
    files = {
        tools / "python3.7": "\x7fELF",
        tools / "bash": "\x7fELF",
        tools / "trainer": f"#!{tools}/python3.7 -u\n",
        tmp_path / "train.py": "#!/bin/false\n",
        tmp_path / "train.sh": "python train.py\n",
        tmp_path / "go": "#!/usr/bin/env python3\n",
    }
    for path, text in files.items():
        path.write_text(text)
        path.chmod(0o755)
    (tmp_path / "trainer").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setattr(interpreters, "can_run_the_launcher", lambda python: True)
    return tools


@pytest.mark.parametrize(
    ("words", "program"),
    [
        ("train.py -u", Program("train.py", ("-u",))),
        ("go", Program("go")),
        ("train.sh 1", Program("./train.sh", ("1",), is_command=True)),
        ("bash train.sh", Program("bash", ("train.sh",), is_command=True)),
        ("python3.7 -u -W error train.py -x", Program("train.py", ("-x",), python=("python3.7", "-u", "-W", "error"))),
        ("python3.7 -m a.b c", Program("a.b", ("c",), is_module=True, python=("python3.7",))),
        ("python3.7 -c pass", Program("python3.7", ("-c", "pass"), is_command=True)),
        ("python3.7 missing.py", Program("python3.7", ("missing.py",), is_command=True)),
    ],
)
def test_the_words_are_understood(tools, words, program):
    assert programs.program_of(words.split()) == program


def test_a_console_script_runs_on_its_own_python_though_its_sources_lie_here(tools):
    wanted = Program(f"{tools}/trainer", ("fit",), python=(f"{tools}/python3.7", "-u"))
    assert programs.program_of(["trainer", "fit"]) == programs.program_of([f"{tools}/trainer", "fit"]) == wanted


def test_a_python_that_cannot_run_the_launcher_is_run_as_typed(tools, monkeypatch):
    monkeypatch.setattr(interpreters, "can_run_the_launcher", lambda python: False)
    assert programs.program_of(["python3.7", "train.py"]) == Program("python3.7", ("train.py",), is_command=True)


def test_a_shell_script_that_is_not_executable_is_refused_with_the_way_out(tools):
    os.chmod("train.sh", 0o644)
    with pytest.raises(LeaklabError, match=r"`bash train\.sh`"):
        programs.program_of(["train.sh"])


def handed(variables, recording="run.leaklab"):
    settings = handing_over.JobSettings(recording, "mailbox", "headcount", None, None, [], None, None, [], False)
    return handing_over.environment_with(settings, variables)


@pytest.mark.parametrize("variables", [{}, {"PYTHONPATH": "a::b"}])
def test_an_inner_run_replaces_what_an_outer_one_has_handed_over(variables):
    assert handed(handed(variables, "outer.leaklab")) == handed(variables)
    assert handing_over.environment_without(handed(variables)) == variables


@pytest.mark.parametrize(
    ("program", "command", "variables", "obstacle"),
    [
        ("/bin/python2.7", "python a.py", handed({}), "too-old"),
        ("/bin/python3.6m", "python a.py", handed({}), "too-old"),
        ("/bin/python3.11", "python -uS a.py", handed({}), "flags"),
        ("/bin/python3.11", "python a.py", {**handed({}), "PYTHONPATH": "."}, "environment"),
        ("/bin/python3", "python a.py -I", handed({}), None),
    ],
)
def test_what_keeps_the_watcher_out(program, command, variables, obstacle):
    assert interpreters.obstacle_in(program, command.split(), variables) == obstacle
