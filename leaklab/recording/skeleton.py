"""The structure of a source file without what is written in it: no text, no comments, and no figures."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Callable, Iterator

_MAGIC = re.compile(r"(?m)^([ \t]*)[%!].*$")
# From Python 3.12 on, the tokenizer warns of these in an f-string. No string ends elsewhere without them.
_ESCAPED_BRACE = re.compile(r"\\+(?=[{}])")
_PLAIN_STRING = re.compile(r"""(["'])([^\\"']*)\1""")
_BEFORE_A_KEY = (["["], ["get", "("], ["setdefault", "("])
_RANGE = re.compile(r"\bt?range\(([^()]*)\)")
_CONSTANT = re.compile(r"(?m)^ *(\w+) ?= ?(\d\w*) *$")
_LAYOUT = (tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


def skeleton(text: str, is_cell: bool, key: Callable[[str], str]) -> str | None:
    """Each name stays on its line. `key` renames a string that picks from a container.

    None if it is not Python, such as a template, in which every word would pass for a name.
    """
    if is_cell and text.lstrip().startswith("%%"):
        return None
    if is_cell:
        text = _MAGIC.sub(r"\1pass", text)
    try:
        bare = "".join(_pieces(_ESCAPED_BRACE.sub("", text), key))
        bare = _without_figures(bare)
        ast.parse(bare)
    except (tokenize.TokenError, SyntaxError, ValueError, RecursionError, SystemError):
        return None
    return bare


def _pieces(text: str, key: Callable[[str], str]) -> Iterator[str]:
    """Made of tokens alone, so that nothing is copied unseen."""
    row, column = 1, 0
    before: list[str] = []
    end_of_string = None
    for token in _tokens(text):
        if token.type in (tokenize.NEWLINE, tokenize.NL):
            yield "\n"
            row, column = token.start[0] + 1, 0
            continue
        if token.start[0] > row:
            yield " \\\n" * (token.start[0] - row)
            column = 0
        yield " " * (token.start[1] - column)
        if token.type == tokenize.STRING:
            touches_a_string = token.start == end_of_string  # Two empty ones would open a long one.
            yield " " * touches_a_string + _emptied(token, before, key)
            end_of_string = token.end
        elif token.type == tokenize.NUMBER:
            yield token.string if token.string.replace("_", "").isdecimal() else "0"
        elif token.type in (tokenize.NAME, tokenize.OP):
            yield token.string
        else:
            raise SyntaxError("no token of Python's")
        row, column = token.end
        before = [*before[-1:], token.string]


def _tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    """An f-string comes as one token, as it did up to Python 3.11."""
    starts = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            starts.append(token.start)
        elif kind.endswith("STRING_END"):
            token = token._replace(type=tokenize.STRING, string="", start=starts.pop())
        if not starts and token.type not in _LAYOUT:
            yield token


def _emptied(token: tokenize.TokenInfo, before: list[str], key: Callable[[str], str]) -> str:
    if breaks := token.end[0] - token.start[0]:
        return '"""' + "\n" * breaks + '"""'
    plain = _PLAIN_STRING.fullmatch(token.string)
    if plain and any(before[-len(opening) :] == opening for opening in _BEFORE_A_KEY):
        return f'"{key(plain[2])}"'
    return '""'


def _without_figures(bare: str) -> str:
    """A number can be a password too. Those that bound a `range` stay, since they tell how long the job is."""
    ranges = list(_RANGE.finditer(bare))
    bounds = {word for found in ranges for word in re.findall(r"\w+", found[1])}
    kept = {at for found in ranges for at in range(*found.span(1))}
    kept.update(found.start(2) for found in _CONSTANT.finditer(bare) if found[1] in bounds)

    def figure(found: re.Match[str]) -> str:
        if found[1]:
            return found[0]
        number = found[2] if found.start() in kept else "0"
        return f"{number} {found[3]}" if found[3] else number  # Python warns of `0if`.

    return re.sub(r'("key \d+")|\b(\d[\d_]*)(\w*)', figure, bare)
