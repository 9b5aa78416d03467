"""What may stay of each sort of text in a recording: of a path, a file's name, a note, an error and so on."""

from __future__ import annotations

import itertools
import re
import signal
from collections.abc import Iterator
from typing import Any

from leaklab.recording import vocabulary
from leaklab.recording.field_rules import number, text_by
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.skeleton import skeleton

_CELL = re.compile(r"Cell \[\??\d{1,7}\]")
_PYTHON_FILE = re.compile(r".+\.(?:py|pyw|ipynb)")
_INTERPRETER = re.compile(r"i?python[\d.]*(?:\.exe)?")
_INTERPRETER_FLAG = re.compile(r"-[BEIOSsu]+")
_VERSION = re.compile(r"\d{1,4}(?:\.\d{1,4}){1,2}(?:[.-]?(?:a|b|rc|dev|post)\d{1,10})?")
# A number, or a piece of a version such as `3.14.0rc1t`.
_FIGURE = re.compile(r"\d{1,9}(?:(?:a|b|rc)\d)?t?")
_TENSOR_OR_STRUCTURE = re.compile(
    rf"(?:{'|'.join(sorted(vocabulary.DTYPES))})\[(?:\d+|None|, |…)*\]|(?:list|tuple|dict) of \d+|…",
)
_SWITCHED_OFF = re.compile(r"(?P<fact>The [\w .-]+ probe is switched off) \((?P<reason>.*)\)\.", re.DOTALL)
_PROBE_ERROR = re.compile(r"(?P<error>\w+) at (?P<file>[^:]+):(?P<line>\d+)")
_STANDARD_WORKER = re.compile(r"(?:chief|master|worker|ps|evaluator|rank)-\d{1,6}")

# The names that leaklab or Python gives to clocks, functions and threads.
_OWN_CLOCK = re.compile(r"the (?:dataset|loop)|tape\.gradient|saving|Session\.run|Keras (?:fit|evaluate|predict)")
_OWN_NAMES = frozenset(
    {"MainThread", "a thread", "a TensorFlow thread", "of a pool", "a library's worker", "iterator", ""}
    | {"leaklab.step()", "tf.function", "the cell", "the statement", "the data", "the server's requests"}
)


class TextRules:
    """The rules that remember what they have seen, so that a name gets the same stand-in each time.

    Each returns what may stay of a text, or raises if nothing may.
    """

    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self.name = text_by(pseudonyms.name)
        self.type_name = text_by(pseudonyms.type_name)
        self._pseudonyms = pseudonyms
        self._own_words = vocabulary.words_of_the_recorder()
        self._library_words: set[str] = set()
        # Paths are known by their hashes, so that none of the program's strings is kept.
        self._file_names: dict[int, str] = {}
        self._file_name_owners: dict[str, int] = {}
        # Each process numbers keys in its own way, so a child's sources must not replace those of
        # the job.
        self._file_prefix = "./"

    def use_plain_file_names(self) -> None:
        """Drop the prefix from the names of files. It is for the process that writes the header."""
        self._file_prefix = ""

    def learn_library(self, path: str) -> None:
        """Let the words of a dotted path stay, as far as the installed modules that it leads through have them."""
        self._library_words.update(vocabulary.words_of_library(path))

    def own(self, text: str) -> str:
        """Keep a text only if all its words are leaklab's own."""
        if self.own_words(text) != text:
            raise ValueError
        return text

    def own_words(self, text: str) -> str:
        """Replace each word that is not leaklab's own with `…`."""
        return vocabulary.WORD.sub(self._word_if_own, text)

    def _word_if_own(self, found: re.Match[str]) -> str:
        word = found[0]
        if word in self._own_words or word in signal.Signals.__members__ or _FIGURE.fullmatch(word):
            return word
        return "…"

    def note(self, text: str) -> str:
        """Keep leaklab's words of a note.

        Of a probe's failure, keep the place and never the message.
        """
        switched_off = _SWITCHED_OFF.fullmatch(text)
        if not switched_off:
            return self.own_words(text)
        failure = _PROBE_ERROR.match(switched_off["reason"])
        if failure:
            file = _python_file(failure["file"]) or "line"
            reason = f"{self.error(failure['error'])} at {file}:{failure['line']}"
        else:
            # A message follows the colon.
            reason = self.own_words(switched_off["reason"].partition(": ")[0])
        return f"{self.own_words(switched_off['fact'])} ({reason})."

    def error(self, text: str) -> str:
        """Keep the class of `ValueError: …`."""
        return self._pseudonyms.name(text.partition(":")[0], "Error")

    def source(self, path: str, text: str) -> tuple[str, str]:
        """Return the name and the skeleton of a source file.

        The names in both may stay from now on.
        """
        bare = skeleton(text, bool(_CELL.fullmatch(path)), self._pseudonyms.key)
        if bare is None:
            raise ValueError
        file = self._file(path, is_python=True)
        self._pseudonyms.learn(bare)
        self._pseudonyms.learn(file)  # A module goes by the name of its file.
        return file, bare

    def site(self, site: Any) -> list[Any] | None:
        if site is None:
            return None
        return [self._file(site[0]), number(site[1])]

    def _file(self, path: str, is_python: bool = False) -> str:
        """Keep a file's base name.

        Of two files that share one, the later becomes `utils (2).py`.
        """
        if _CELL.fullmatch(path):
            return path
        path_hash = hash(path)
        if path_hash not in self._file_names:
            if is_python:
                base_name = _base_name(path)
            else:
                base_name = _python_file(path) or "file"
            self._file_names[path_hash] = self._file_prefix + self._claim_file_name(base_name, path_hash)
        return self._file_names[path_hash]

    def _claim_file_name(self, base_name: str, path_hash: int) -> str:
        """Take the first name that no other path has.

        `setdefault` is atomic, so threads need no lock.
        """
        owners = self._file_name_owners
        return next(name for name in _numbered(base_name) if owners.setdefault(name, path_hash) == path_hash)

    def path(self, text: str) -> str:
        """Replace the keys and the unknown names in an expression such as `trainer.history["val"]`."""
        return self._pseudonyms.path(text, self._library_words)

    def function(self, text: str) -> str:
        """Keep the name of a function, which may end in `()`, if it is known."""
        if text in _OWN_NAMES or text == "<lambda>":
            return text
        if text.endswith("()"):
            return self._pseudonyms.name(text[: -len("()")]) + "()"
        return self._pseudonyms.name(text)

    def clock(self, text: str) -> str:
        if _OWN_CLOCK.fullmatch(text):
            return text
        return self.function(text)

    def thread(self, text: str) -> str:
        if text in _OWN_NAMES:
            return text
        return f"thread {self._pseudonyms.number('thread', text)}"

    def innermost_frame(self, text: str) -> str:
        """Keep a file and a function, as in `queue.py:get`, if they are a library's or are known."""
        path, _, function = text.rpartition(":")
        file = _python_file(path) or "file"
        module = file[: -len(".py")]
        if function != "<module>" and function not in vocabulary.words_of_library(f"{module}.{function}"):
            function = self.function(function)
        return f"{file}:{function}"

    def op(self, text: str) -> str:
        """Keep the type of an op. The scopes before that are named by the user."""
        return vocabulary.op_type(text) or f"op_{self._pseudonyms.number('op', text)}"

    def argument(self, text: str) -> str:
        """Of an argument in a signature, keep a tensor's type and shape or an object's class, but no Python value."""
        if _TENSOR_OR_STRUCTURE.fullmatch(text):
            return text
        if text.isidentifier() and text not in ("True", "False", "None", "nan", "inf"):
            return self._pseudonyms.type_name(text)
        return f"value {self._pseudonyms.number('value', text)}"


def worker(text: str) -> str:
    """Keep the name of a distributed worker if it is a standard one, and otherwise only its index."""
    if _STANDARD_WORKER.fullmatch(text):
        return text
    index = re.search(r"-\d{1,6}$", text)
    if index:
        return f"task{index[0]}"
    return "task"


def version(text: str) -> str:
    """Keep the number of a release, without the label of a private build."""
    release = text.partition("+")[0]
    if not _VERSION.fullmatch(release):
        raise ValueError
    return release


def program(command: list[str]) -> list[str]:
    """Keep the script or module of a command, without its arguments."""
    words = list(command)
    if words and _INTERPRETER.fullmatch(_base_name(words[0])):
        words = list(itertools.dropwhile(_INTERPRETER_FLAG.fullmatch, words[1:]))
    if not words:
        return []
    if len(words) > 1 and words[0] == "-m" and re.fullmatch(r"[\w.]+", words[1]):
        return words[:2]
    script = _python_file(words[0])
    if script is None or re.search(r"\s", script):
        # With a space, it may be a title that the process gave itself.
        return []
    return [script]


def _numbered(name: str) -> Iterator[str]:
    """Yield `utils.py`, `utils (2).py`, `utils (3).py` and so on."""
    stem, dot, suffix = name.partition(".")
    yield name
    for count in itertools.count(2):
        yield f"{stem} ({count}){dot}{suffix}"


def _base_name(path: str) -> str:
    """Return the last part of a path, from any system."""
    return re.split(r"[/\\]", path)[-1]


def _python_file(path: str) -> str | None:
    """Return the base name of a Python file.

    None for any other path: code can be compiled under any name at all.
    """
    name = _base_name(path)
    if _PYTHON_FILE.fullmatch(name):
        return name
    return None
