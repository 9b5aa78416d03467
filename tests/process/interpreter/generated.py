"""Writes leaking programs whose kept items own things that must not be ended early, twice or on another thread."""

import random
from textwrap import dedent, indent
from typing import NamedTuple


class Part(NamedTuple):
    before: str
    each_step: str  # It may add to `item`, which the program keeps.
    after: str


PARTS = {
    "buffered files": Part(
        "",
        """
        if step % 4 == 0:
            item.append(open(f"part-{step}.txt", "w"))
            item[-1].write(f"written once at {step}")
        """,
        'print("flushed early:", sum(os.path.getsize(name) > 0 for name in glob.glob("part-*")))',
    ),
    "files closed on return": Part(
        """
        def save(step):
            file = open("state.txt", "w")
            file.write(str(step))
            time.sleep(0.002)
        stale = 0
        """,
        """
        save(step)
        stale += open("state.txt").read() != str(step)
        """,
        'print("stale reads:", stale)',
    ),
    "temporary folders": Part(
        "folders = []",
        """
        item.append(tempfile.TemporaryDirectory(dir="."))
        folders.append(item[-1].name)
        """,
        'print("folders there:", sum(map(os.path.isdir, folders)))',
    ),
    "finalizers": Part(
        """
        class Upload:
            def __init__(self, step):
                self.line = f"uploaded {step}\\n".encode()
            def __del__(self, write=os.write, log=os.open("uploads.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)):
                write(log, b"uploaded\\n")
        """,
        """
        if step % 37 == 0:
            item.append(Upload(step))
            weakref.finalize(item[-1], print, "finalized", step)
        """,
        'print("uploaded early:", os.path.getsize("uploads.log"))',
    ),
    "databases": Part(
        "databases = []",
        """
        if step % 50 == 0:
            item.append(sqlite3.connect(f"metrics-{step}.db"))
            item[-1].execute("create table metrics (step)")
            item[-1].execute("insert into metrics values (?)", [step])
            databases.append(item[-1].cursor())
        """,
        """
        for cursor in databases:
            cursor.connection.commit()
            print("rows:", cursor.execute("select * from metrics").fetchall())
        """,
    ),
    "threads": Part(
        """
        def start_writer():
            written = wrong = 0
            inbox = queue.Queue()
            def write(number):
                file = open("from-thread.txt", "w")
                file.write(str(number))
                time.sleep(0.002)
            def work():
                nonlocal written, wrong
                for number in iter(inbox.get, None):
                    write(number)
                    wrong += open("from-thread.txt").read() != str(number)
                    written += 1
            thread = threading.Thread(target=work, daemon=True)
            thread.start()
            return inbox, thread, lambda: (written, wrong)
        inbox, writer, counts = start_writer()
        """,
        "inbox.put(step)",
        """
        inbox.put(None)
        writer.join()
        print("written and wrong:", counts(), "threads:", threading.active_count())
        """,
    ),
    "signal handlers": Part(
        """
        received = []
        for number in (signal.SIGUSR1, signal.SIGURG, signal.SIGCHLD):
            signal.signal(number, lambda number, _: received.append(number))
        """,
        """
        if step % 25 == 0:
            signal.raise_signal(signal.SIGURG if step % 2 else signal.SIGUSR1)
        if step == 100:
            os.kill(os.getpid(), signal.SIGTERM)
        """,
        'print("received:", received, "pending:", signal.sigpending())',
    ),
}

_START = """
import atexit, collections, glob, os, queue, signal, sqlite3, sys, tempfile, threading, time, weakref
import leaklab
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
"""
_HOLDERS = [("[]", "kept.append(item)"), ("{}", "kept[step] = item"), ("collections.deque()", "kept.appendleft(item)")]
_LOOPS = [
    ("for step in range(260):", ""),
    ("for step in range(260):", "leaklab.step()"),
    ("for step in iter(range(260)):", ""),  # It has no counter that can be read, so it is traced.
]
_ENDINGS = ["", "sys.exit(5)", "raise RuntimeError('the end')", "atexit.register(print, 'last words', len(kept))"]


def program(seed):
    """Any two seeds in a row hold every part between them."""
    chance = random.Random(seed)
    names = list(PARTS)
    random.Random(seed // 2).shuffle(names)
    parts = [PARTS[name] for name in (names[:4] if seed % 2 else names[3:])]
    (empty, keep), (loop, mark) = chance.choice(_HOLDERS), _LOOPS[seed % len(_LOOPS)]
    step = ["item = [bytearray(200_000)]", *(part.each_step for part in parts), keep, "time.sleep(0.006)", mark]
    lines = [f"kept = {empty}", *(part.before for part in parts), loop, _block(step), *(part.after for part in parts)]
    body = "\n".join(line if line.startswith("    item = ") else dedent(line) for line in lines)
    body += "\n" + _ENDINGS[seed % len(_ENDINGS)]
    if chance.random() < 0.5:
        body = f"def main():\n{indent(body, '    ')}\nmain()"
    return f"{_START}{body}\n"


def _block(statements):
    return indent("\n".join(dedent(statement) for statement in statements), "    ")
