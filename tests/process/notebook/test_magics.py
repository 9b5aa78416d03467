"""The magics in a real kernel. These need no TensorFlow, and also run on IPython 7.34."""

import pytest

from tests.support.front_end import text_of

TOP = "[(f.holder, f.file, f.line) for f in run.result.findings[:1]]"
LEAKING_CELL = """\
%%leaklab --as run

kept = []
for _ in range(100):
    kept.append(np.ones(1_000_000, "uint8"))  # <b>'ここ'</b>
    leaklab.step()
len(kept)
"""


def test_a_watched_cell_gives_its_value_and_the_line_that_the_user_sees(kernel):
    cell = kernel.run(LEAKING_CELL)
    assert kernel.value(TOP) == [("kept", "Cell [2]", 5)]
    assert cell.text.startswith("Leak: ") and cell.text.endswith("\n100")
    assert "<b>'ここ'</b>" in text_of(cell.html) and "data:image/png" in cell.html


def test_a_statement_is_repeated_as_it_was_typed(kernel):
    kernel.run("kept, x = {}, 'no'")
    kernel.run("pass\n%leaklab -n 60 --as run kept[f'{len(kept)}$x'] = np.ones(1_000_000, 'uint8')")
    assert kernel.value(TOP) == [("kept", "Cell [3]", 2)]
    assert kernel.value("run.result.steps, list(kept)[-1]") == (60, "59$x")


def test_garbage_of_an_earlier_cell_does_not_hide_a_leak(kernel):
    kernel.run("import gc\nkept, old = [], [np.ones(200_000_000, 'uint8')]\nold.append(old)\ngc.collect()\ndel old")
    kernel.run("%leaklab -n 60 --as run kept.append(np.ones(500_000, 'uint8')); len(kept) == 30 and gc.collect()")
    assert kernel.value("run.result.verdict") == "leak"
    assert kernel.value("run.result.bytes_per_step") == pytest.approx(500_000, rel=0.1)


def test_the_lab_flag_opens_the_widget(kernel):
    kernel.run("kept = []\n%leaklab --lab kept.append(np.ones(1_000_000, 'uint8'))")
    kernel.click("Run")
    kernel.wait_for(lambda: kernel.status == "step 20")
    assert "Leak:" in kernel.shown and "Cell [2]:2" in kernel.shown


def test_the_chart_is_live_and_an_interrupt_keeps_the_result(kernel):
    cell = kernel.start(LEAKING_CELL.replace("len(kept)", "while True:\n    time.sleep(0.01)"))
    kernel.wait_for(lambda: "data:image/png" in cell.html and "Leak: " in cell.text)
    assert not cell.done
    kernel.manager.interrupt_kernel()
    kernel.wait_for(lambda: cell.done)
    assert cell.error.startswith("KeyboardInterrupt")
    assert "Leak: " in cell.text and "interrupted" in cell.text
    assert kernel.value(TOP) == [("kept", "Cell [2]", 5)]


def test_a_cell_that_stalls_can_be_stopped(kernel):
    cell = kernel.run("""\
%%leaklab --as run --stall-after 2 --on-stall stop
import queue
inbox = queue.Queue()
inbox.queue.extend(range(30))
while True:
    inbox.get()
    leaklab.step()
""")
    assert cell.text.startswith("Stall: ")
    assert kernel.value("run.result.ending.how, run.result.findings[0].line") == ("stopped", 6)


def test_an_error_points_to_the_cell_and_not_into_leaklab(kernel):
    cell = kernel.run("%%leaklab\nx = 0\n1 / x", fails=True)
    assert cell.error.startswith("ZeroDivisionError") and "----> 3 1 / x" in cell.traceback
    assert "magics.py" not in cell.traceback and "ZeroDivisionError" in cell.text


def test_watching_a_cell_again_and_again_leaves_nothing_behind(fresh_kernel):
    kernel = fresh_kernel
    kernel.run("""\
import gc, glob, sys, tempfile, threading, psutil
tempfile.tempdir = tempfile.mkdtemp(dir=".")

def leftovers():
    gc.collect()
    ours = [o for o in gc.get_objects() if str(type(o).__module__).startswith(("leaklab", "matplotlib.figure"))]
    hooks = len(gc.callbacks), len(sys.meta_path), sys.gettrace()
    process = psutil.Process()
    files = glob.glob(tempfile.tempdir + "/*")
    return len(ours), hooks, files, threading.active_count(), process.children()
""")
    cell = "%%leaklab\nfor _ in range(20):\n    np.ones(100_000)\n    leaklab.step()"
    counts = []
    for runs in (5, 25):
        for _ in range(runs):
            kernel.run(cell, cell_id="the same")
        counts.append(kernel.value("leftovers(), sys.getallocatedblocks(), psutil.Process().num_fds()"))
    assert counts[1][0] == counts[0][0]
    assert counts[1][1] - counts[0][1] < 25 * 200  # IPython itself keeps each run's input.
    assert counts[1][2] - counts[0][2] < 5  # And it opens a file now and then, to save its history.


def test_explain_reads_a_log(kernel, tmp_path):
    (tmp_path / "dead job.log").write_text(
        "ResourceExhaustedError: OOM when allocating tensor with shape[64,4096,4096] and type float on "
        "/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc\n"
    )
    assert "4096" in kernel.run("%leaklab --explain 'dead job.log'").text.replace(",", "")


def test_a_wrong_call_names_its_cause_in_one_line(kernel):
    for line, cause in [
        ("%leaklab --steps 0 x", "from 1 up"),
        ("%leaklab --limit lots x", "'lots' is not a size"),
        ("%leaklab --as 3d x", "name of a variable"),
        ("%leaklab --stall-after nan x", "seconds above 0"),
        ("%leaklab --frobnicate", "--frobnicate"),
        ("%leaklab -o no/such/folder.leaklab 1", "cannot write a recording"),
        ("%leaklab --explain missing.log", "missing.log"),
        ("%%leaklab x = 1\npass", "only options on its line"),
        ("%%leaklab\nawait asyncio.sleep(1)", "with leaklab.watch()"),
        ("%%leaklab\n%leaklab 1", "already watching"),
    ]:
        said = kernel.run(line, fails=True).printed
        assert said.startswith("UsageError: ") and cause in said and said.count("\n") == 1, line
    assert "--lab STATEMENT" in kernel.run("%leaklab").printed


@pytest.mark.parametrize("magic", ["%leaklab 1 +", "%%leaklab\n1 +"])
def test_a_syntax_error_is_reported_as_one(kernel, magic):
    assert kernel.run(magic, fails=True).error.startswith("SyntaxError")
