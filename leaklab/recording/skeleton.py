"""The structure of a source file without what is written in it: no text, no comments, and no figures.

It is put together from tokens alone, so that nothing is copied unseen. Whatever this Python's
tokenizer or parser does not know, as an old one does not know newer syntax, leaves no skeleton at
all.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Callable, Iterator

_MAGIC = re.compile(r"(?m)^([ \t]*)[%!].*$")
# From Python 3.12 on, the tokenizer warns of these in an f-string. No string ends elsewhere without
# them.
_ESCAPED_BRACE = re.compile(r"\\+(?=[{}])")
_PLAIN_STRING = re.compile(r"""(?P<quote>["'])(?P<text>[^\\"']*)(?P=quote)""")
_BEFORE_A_KEY = (["["], ["get", "("], ["setdefault", "("])
_RANGE = re.compile(r"\bt?range\((?P<bounds>[^()]*)\)")
_CONSTANT = re.compile(r"(?m)^ *(?P<name>\w+) ?= ?(?P<value>\d\w*) *$")
_KEY_OR_NUMBER = re.compile(r'(?P<key>"key \d+")|\b(?P<digits>\d[\d_]*)(?P<keyword>\w*)')
_LAYOUT = (tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
# Up to Python 3.8, the parser raises MemoryError at deep nesting.
_NOT_PYTHON = (tokenize.TokenError, SyntaxError, ValueError, RecursionError, SystemError, MemoryError)


def skeleton(text: str, is_cell: bool, rename_key: Callable[[str], str]) -> str | None:
    """Return the skeleton of a file or a notebook's cell, with each name on the line where it was.

    `rename_key` replaces a string that picks from a container. The result is None if the text is
    not Python, such as a template, in which every word would pass for a name.
    """
    if is_cell and text.lstrip().startswith("%%"):
        return None
    if is_cell:
        text = _MAGIC.sub(r"\1pass", text)
    text = _ESCAPED_BRACE.sub("", text)
    try:
        bare = _without_figures("".join(_pieces(text, rename_key)))
        ast.parse(bare)
    except _NOT_PYTHON:
        return None
    return bare


def _pieces(text: str, rename_key: Callable[[str], str]) -> Iterator[str]:
    """Yield what stays of each token, and the spaces and line breaks that keep it in its place."""
    row = 1
    column = 0
    last_two: list[str] = []
    end_of_last_string = None
    for token in _tokens(text):
        start_row, start_column = token.start
        if token.type in (tokenize.NEWLINE, tokenize.NL):
            yield "\n"
            row = start_row + 1
            column = 0
            continue
        if start_row > row:
            yield " \\\n" * (start_row - row)
            column = 0
        yield " " * (start_column - column)
        if token.type == tokenize.STRING:
            if token.start == end_of_last_string:
                # Two empty strings that touch would open a long one.
                yield " "
            yield _emptied(token, last_two, rename_key)
            end_of_last_string = token.end
        else:
            yield _code_of(token)
        row, column = token.end
        last_two = [*last_two[-1:], token.string]


def _tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    """Yield the tokens that are not mere layout.

    An f-string comes as one token, as it did up to Python 3.11.
    """
    open_strings = []  # Where each of the f-strings began that this token lies in.
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            open_strings.append(token.start)
        elif kind.endswith("STRING_END"):
            token = token._replace(type=tokenize.STRING, string="", start=open_strings.pop())
        if not open_strings and token.type not in _LAYOUT:
            yield token


def _code_of(token: tokenize.TokenInfo) -> str:
    """Return what stays of a name, an operator or a number. Whole numbers are judged later."""
    if token.type in (tokenize.NAME, tokenize.OP):
        return token.string
    if token.type != tokenize.NUMBER:
        raise SyntaxError("no token of Python's")
    if token.string.replace("_", "").isdecimal():
        return token.string
    return "0"


def _emptied(string: tokenize.TokenInfo, last_two: list[str], rename_key: Callable[[str], str]) -> str:
    """Return an empty string of as many lines, or the stand-in for a key."""
    line_breaks = string.end[0] - string.start[0]
    if line_breaks:
        return '"""' + "\n" * line_breaks + '"""'
    plain = _PLAIN_STRING.fullmatch(string.string)
    if plain and any(last_two[-len(opening) :] == opening for opening in _BEFORE_A_KEY):
        return f'"{rename_key(plain["text"])}"'
    return '""'


def _without_figures(bare: str) -> str:
    """Replace whole numbers with 0, since a number can be a password too."""
    staying = _places_of_loop_bounds(bare)

    def replaced(found: re.Match[str]) -> str:
        if found["key"]:
            return found["key"]
        number = "0"
        if found.start() in staying:
            number = found["digits"]
        if found["keyword"]:  # Python warns of `0if`.
            return f"{number} {found['keyword']}"
        return number

    return _KEY_OR_NUMBER.sub(replaced, bare)


def _places_of_loop_bounds(bare: str) -> set[int]:
    """Return the offsets at which a number bounds a `range`, itself or as a constant.

    It tells how long the job is.
    """
    places: set[int] = set()
    names: set[str] = set()
    for call in _RANGE.finditer(bare):
        places.update(range(*call.span("bounds")))
        names.update(re.findall(r"\w+", call["bounds"]))
    for constant in _CONSTANT.finditer(bare):
        if constant["name"] in names:
            places.add(constant.start("value"))
    return places
