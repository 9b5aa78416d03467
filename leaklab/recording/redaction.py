"""What of a recording may be shared: a table of the fields that stay, each with the rule for its value."""

from __future__ import annotations

import itertools
import re
import signal
from typing import Any

from leaklab.recording import machine, vocabulary
from leaklab.recording.field_rules import Rule, each, fields, mapping, matching, number, text_by
from leaklab.recording.lines import FORMAT, Record
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.skeleton import skeleton
from leaklab.recording.vocabulary import DTYPES, WORD

_CELL = re.compile(r"Cell \[\??\d{1,7}\]")
_PYTHON_FILE = re.compile(r".+\.(?:py|pyw|ipynb)")
_INTERPRETER = re.compile(r"i?python[\d.]*(?:\.exe)?")
_DEVICE = r"(?:XLA_)?[CGT]PU:\d{1,4}"
_VERSION = re.compile(r"\d{1,4}(?:\.\d{1,4}){1,2}(?:[.-]?(?:a|b|rc|dev|post)\d{1,10})?")
_TENSOR_OR_STRUCTURE = re.compile(
    rf"(?:{'|'.join(sorted(DTYPES))})\[(?:\d+|None|, |…)*\]|(?:list|tuple|dict) of \d+|…",
)
_SWITCHED_OFF = re.compile(r"(The [\w .-]+ probe is switched off) \((.*)\)\.", re.DOTALL)
_PROBE_ERROR = re.compile(r"(\w+) at ([^:]+):(\d+)")
_OWN_NAMES = frozenset(
    {"MainThread", "a thread", "a TensorFlow thread", "of a pool", "a library's worker", "iterator", ""}
    | {"leaklab.step()", "tf.function", "the cell", "the statement", "the data"}
)


class Redactor:
    """One for each process that writes to a redacted recording. It never raises, and threads may share it."""

    def __init__(self, pseudonyms: Pseudonyms | None = None) -> None:
        self._pseudonyms = pseudonyms or Pseudonyms()
        self._own_words = vocabulary.words_of_the_recorder()
        self._files: dict[int, str] = {}  # By the hash of the path.
        self._file_owners: dict[str, int] = {}
        self._library_names: set[str] = set()
        # Each process numbers keys in its own way, so a worker's sources must not replace those of the job.
        # The process that writes the header gets the plain names.
        self._folder = "./"
        self._rules = self._rules_by_type()

    def header(self, header: Record) -> Record:
        """It says `redacted`, and such a recording is never redacted again."""
        self._folder = ""
        rule = fields(
            "version started pid limit",
            format=matching(FORMAT),
            mode=self._own,
            command=_program,
            worker=self._worker,
            environment=_ENVIRONMENT,
            without=each(self._own),
        )
        mark = machine.mark(header.get("host"), header.get("started"))
        return {**rule(header), "host": None, "machine": mark, "redacted": True}

    def record(self, record: Record) -> Record | None:
        """None if nothing of it may stay."""
        try:
            return {"r": record["r"], "t": number(record["t"]), **self._rules[record["r"]](record)}
        except Exception:
            return None

    def _rules_by_type(self) -> dict[str, Rule]:
        """A field that is listed by name alone holds a number or a truth value."""
        own, site, path, function = self._own, self._site, self._path, self._function
        name, type_name = text_by(self._pseudonyms.name), text_by(self._pseudonyms.type_name)
        device, sites, numbers = matching(_DEVICE), each(site), each(number)
        counter = matching(r"\d{1,9}")
        shapes = mapping(path, numbers)
        holder = fields(
            "bytes length capacity unmeasured",
            path=path,
            parent=path,
            type=type_name,
            role=own,
            site=site,
            owner=site,
            scope=site,
            keeps=mapping(own, number),
            parts=mapping(own, number),
            devices=mapping(device, number),
        )
        stage = fields(
            "id element_bytes capacity on_disk unwritten per_step",
            op=name,
            site=site,
            inputs=numbers,
            inner=fields(op=name, site=site),
        )
        change = fields(
            argument=path, how=own, before=self._described, after=self._described, type=type_name, axes=numbers
        )
        thread = fields(
            "blocked_by seconds feeds stepping main holds_up",
            name=self._thread,
            stack=sites,
            inside=self._inside,
            wait=own,
            lock=path,
            held_since=site,
        )
        ended = fields("t group feeds", name=function, site=site, runs=site, raised=site, error=self._error)
        line = fields("bytes kernels primitives mapped hits swing count", site=site)
        return {
            "clock": fields(
                "id rank jit estimated bookkeeping planned",
                kind=own,
                name=self._clock,
                site=site,
                phase=own,
                shapes=each(shapes),
            ),
            "group": fields(
                "id jit defined_by_user pipeline persistent", kind=own, name=function, site=site, runs=site, op=self._op
            ),
            "pipeline": fields("id measured", site=site, stages=each(stage)),
            "source": self._source,
            "environment": fields(values=_ENVIRONMENT),
            "note": lambda note: {"id": self._own_words_of(note["id"]), "text": self._note(note["text"])},
            "worker": fields(name=self._worker),
            "device": lambda record: {**fields("limit at_once")(record), "id": device(record["id"])},
            "exhaustion": fields(
                "id number bytes clock steps base peak in_use taping variables",
                error=self._error,
                device=device,
                shape=numbers,
                dtype=name,
                op=self._op,
                op_site=site,
                phase=own,
                stack=sites,
                shapes=shapes,
                buffers=each(fields("element made freed", shape=numbers)),
                tensors=each(fields("bytes", shape=numbers, dtype=name)),
                holders=each(holder),
            ),
            "sample": fields(
                "at merged stale rss anon mapped peak malloc_used malloc_free python_used python_reserved"
                " pool_used pool_reserved busy own children kernels primitives",
                clocks=mapping(counter, number),
                devices=mapping(device, numbers),
                groups=mapping(counter, numbers),
                stages=mapping(counter, numbers),
            ),
            "trace": fields(
                "group number bytes",
                name=function,
                site=site,
                signature=mapping(path, self._described),
                changes=each(change),
            ),
            "census": fields(
                "held_tensors partial stepless pid anon",
                holders=lambda holders: each(holder)(self._noting_libraries(holders)),
                types=mapping(type_name, number),
                types_grown=mapping(type_name, number),
                tensors=mapping(device, numbers),
                garbage=each(fields("count bytes", type=type_name, site=site, through=each(each(name)))),
                stack=sites,
            ),
            "window": fields("steps growth", lines=each(line), allocations=each(line), adds=mapping(path, site)),
            "surge": fields("id start base top clock open", site=site, stack=sites, shapes=shapes),
            "importing": fields(),
            "collection": fields("freed"),
            "stall": fields(
                "idle cpu holds_gil computes outside",
                threads=each(thread),
                ended=each(ended),
                children=each(fields("t pid code", site=site)),
                starved=fields("stage taken passed"),
            ),
            "resumed": fields(),
            "experiment": fields("freed", name=own, target=self._target),
            "leftovers": fields(
                kept=each(
                    fields(
                        "bytes count models",
                        what=own,
                        site=site,
                        holder=path,
                        error=self._error,
                        largest=lambda pair: [path(pair[0]), number(pair[1])],
                    )
                )
            ),
            "usage": fields("clock base peak reserved first", device=device, phase=own, shapes=shapes),
            "card": fields(
                "total used own",
                id=counter,
                devices=each(device),
                others=each(fields("pid bytes", name=lambda _: None)),
            ),
            "end": self._end,
        }

    def _own(self, text: str) -> str:
        """Text that leaklab wrote itself, as is checked word by word."""
        if self._own_words_of(text) != text:
            raise ValueError
        return text

    def _own_words_of(self, text: str) -> str:
        def word(found: re.Match[str]) -> str:
            is_own = found[0] in self._own_words or found[0] in signal.Signals.__members__
            return found[0] if is_own or re.fullmatch(r"\d{1,9}(?:(?:a|b|rc)\d)?t?", found[0]) else "…"

        return WORD.sub(word, text)

    def _note(self, text: str) -> str:
        switched_off = _SWITCHED_OFF.fullmatch(text)
        if not switched_off:
            return self._own_words_of(text)
        if error := _PROBE_ERROR.match(switched_off[2]):
            reason = f"{self._error(error[1])} at {_python_file(error[2]) or 'line'}:{error[3]}"
        else:
            reason = self._own_words_of(switched_off[2].partition(": ")[0])  # A message follows the colon.
        return f"{self._own_words_of(switched_off[1])} ({reason})."

    def _end(self, end: Record) -> Record:
        detail = self._error if end["how"] == "exception" else self._own
        return {**fields("code oom_killed", detail=detail)(end), "how": self._own(end["how"])}

    def _error(self, text: str) -> str:
        """The class of `ValueError: …`."""
        return self._pseudonyms.name(text.partition(":")[0], "Error")

    def _source(self, source: Record) -> Record:
        bare = skeleton(source["text"], bool(_CELL.fullmatch(source["file"])), self._pseudonyms.key)
        if bare is None:
            raise ValueError
        file = self._file(source["file"], is_python=True)
        self._pseudonyms.learn(bare)
        self._pseudonyms.learn(file)  # A module goes by the name of its file.
        return {"file": file, "text": bare}

    def _site(self, site: Any) -> list[Any] | None:
        return None if site is None else [self._file(site[0]), number(site[1])]

    def _file(self, path: str, is_python: bool = False) -> str:
        """Its base name. Of two files that share one, the later becomes `utils (2).py`."""
        if _CELL.fullmatch(path):
            return path
        mark = hash(path)
        if mark not in self._files:
            base = _base_name(path) if is_python else _python_file(path) or "file"
            stem, dot, suffix = base.partition(".")
            others = (f"{stem} ({count}){dot}{suffix}" for count in itertools.count(2))
            free = (
                name for name in itertools.chain([base], others) if self._file_owners.setdefault(name, mark) == mark
            )
            self._files[mark] = self._folder + next(free)
        return self._files[mark]

    def _noting_libraries(self, holders: list[Record]) -> list[Record]:
        for holder in holders:
            if holder.get("role") == "library" and holder.get("parent") is None:
                self._library_names.update(vocabulary.words_of_library(holder["path"]))
        return holders

    def _path(self, text: str) -> str:
        return self._pseudonyms.path(text, self._library_names)

    def _target(self, target: str | int) -> Any:
        return self._path(target) if isinstance(target, str) else number(target)

    def _function(self, text: str) -> str:
        if text in _OWN_NAMES or text == "<lambda>":
            return text
        name = text.removesuffix("()")
        return self._pseudonyms.name(name) + text[len(name) :]

    def _clock(self, text: str) -> str:
        if re.fullmatch(
            r"the (?:dataset|loop)|tape\.gradient|saving|Session\.run|Keras (?:fit|evaluate|predict)", text
        ):
            return text
        return self._function(text)

    def _thread(self, text: str) -> str:
        return text if text in _OWN_NAMES else f"thread {self._pseudonyms.number('thread', text)}"

    def _inside(self, text: str) -> str:
        """`queue.py:get`"""
        file, _, function = text.rpartition(":")
        file = _python_file(file) or "file"
        if function != "<module>" and function not in vocabulary.words_of_library(f"{file[:-3]}.{function}"):
            function = self._function(function)
        return f"{file}:{function}"

    def _op(self, text: str) -> str:
        """Its type. The scopes before that are named by the user."""
        return vocabulary.op_type(text) or f"op_{self._pseudonyms.number('op', text)}"

    def _described(self, text: str) -> str:
        """An argument in a signature: a tensor's type and shape, an object's class, or a Python value."""
        if _TENSOR_OR_STRUCTURE.fullmatch(text):
            return text
        if text.isidentifier() and text not in ("True", "False", "None", "nan", "inf"):
            return self._pseudonyms.type_name(text)
        return f"value {self._pseudonyms.number('value', text)}"

    def _worker(self, text: str) -> str:
        if re.fullmatch(r"(?:chief|master|worker|ps|evaluator|rank)-\d{1,6}", text):
            return text
        index = re.search(r"-\d{1,6}$", text)
        return f"task{index[0] if index else ''}"


def _version(text: str) -> str:
    """Without the label of a private build."""
    return matching(_VERSION.pattern)(text.partition("+")[0])


def _base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _python_file(path: str) -> str | None:
    """Code can be compiled under any name at all, so only that of a Python file stays."""
    name = _base_name(path)
    return name if _PYTHON_FILE.fullmatch(name) else None


def _program(command: list[str]) -> list[str]:
    """The script or module, without its arguments."""
    words = list(command)
    if words and _INTERPRETER.fullmatch(_base_name(words[0])):
        words = list(itertools.dropwhile(re.compile(r"-[BEIOSsu]+").fullmatch, words[1:]))
    if len(words) > 1 and words[0] == "-m" and re.fullmatch(r"[\w.]+", words[1]):
        return words[:2]
    script = _python_file(words[0]) if words and not re.search(r"\s", _base_name(words[0])) else None
    return [script] if script else []


_SETTING = matching(r"(?i)\d{1,13}|true|false|default|debug|(?:py|mi|cuda_)?malloc(?:_debug|_async)?|memory_guard")
_ENVIRONMENT = fields(
    **dict.fromkeys(("leaklab", "python", "tensorflow", "keras", "tf_keras", "numpy"), _version),
    **dict.fromkeys(("MALLOC_ARENA_MAX", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_", "PYTHONMALLOC"), _SETTING),
    **dict.fromkeys(("TF_GPU_ALLOCATOR", "TF_ENABLE_ONEDNN_OPTS", "TF_FORCE_GPU_ALLOW_GROWTH"), _SETTING),
    **dict.fromkeys(("TF_CPU_ALLOCATOR_USE_BFC", "TF_CPU_BFC_MEM_LIMIT_IN_MB", "cores"), _SETTING),
    platform=matching(r"(?:Linux|Darwin|FreeBSD) (?:x86_64|amd64|aarch64|arm64|ppc64le|s390x)|win32"),
    malloc=matching("glibc|tcmalloc|jemalloc"),
)
