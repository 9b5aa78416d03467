"""Stand-ins for a user's keys and names, numbered in the order in which they are met."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator

from leaklab.recording.vocabulary import LIBRARY_NAMES, STAGES, WORD

_MOST_REMEMBERED = 50_000

# A key is written unescaped, so it may be cut at the wrong place. Each piece is judged alone, which makes that safe.
_PIECE = re.compile(
    r"""
      \["(?P<key>.*?)"\](?=$|[.\[ ])
    | (?P<fixed>
          \.<(?:local|closure|default)> | \(\) | \.
        | \[(?:\d|1[0-5])\]                                   # A census names only the first members of a list.
        | ^(?:Out\[\d{1,5}\]|_\d{1,5}$|threads\ \d{1,9}$|argument\ \d{1,2})
        | \ (?:on\ replica|element)\ \d{1,3}(?!\d)
      )
    | \[(?P<number>-?\d+)\]
    | (?P<name>.(?:(?!\(\)|\ on\ replica\ |\ element\ )[^.\[])*)
    """,
    re.VERBOSE | re.DOTALL,
)
_DATASET_FUNCTION = re.compile(rf"(Dataset_(?:{'|'.join(sorted(STAGES, reverse=True))})_)(.+)", re.DOTALL)


class Pseudonyms:
    """Threads may share it. It takes no lock, which a fork could inherit while it is held."""

    def __init__(self) -> None:
        self._identifiers: set[str] = set()
        self._numbers: dict[int, int] = {}  # By hash, so that none of the program's strings is kept.
        self._counters: dict[str, Iterator[int]] = {}

    def learn(self, skeleton: str) -> None:
        """The names in a user's source were not made from data, and may stay."""
        self._identifiers.update(word for word in WORD.findall(skeleton) if word.isidentifier())

    def number(self, kind: str, text: str) -> int:
        mark = hash((kind, text))
        if known := self._numbers.get(mark):
            return known
        fresh = next(self._counters.setdefault(kind, itertools.count(1)))
        return self._numbers.setdefault(mark, fresh) if len(self._numbers) < _MOST_REMEMBERED else fresh

    def key(self, text: str) -> str:
        return f"key {self.number('key', text)}"

    def is_identifier(self, text: str) -> bool:
        return text in self._identifiers or text in LIBRARY_NAMES

    def name(self, text: str, kind: str = "name") -> str:
        if self.is_identifier(text):
            return text
        if made := _DATASET_FUNCTION.fullmatch(text):
            return made[1] + self.name(made[2])
        private = "_" if text.startswith("_") else ""  # It tells the inside of a library's object.
        return f"{private}{kind}_{self.number(kind, text)}"

    def type_name(self, text: str) -> str:
        """Advice depends on whether a container is a dict."""
        return self.name(text, "dict" if "dict" in text.lower() else "type")

    def path(self, text: str, vouched: Collection[str] = ()) -> str:
        """`trainer.history["key 1"]` for `trainer.history["val"]`. The names that are `vouched` for stay too."""

        def replaced(piece: re.Match[str]) -> str:
            if piece["fixed"] or piece["name"] in vouched:
                return piece[0]
            if piece["name"]:
                return self.name(piece["name"])
            if piece["number"]:
                return f'["{self.key(piece[0])}"]'
            return f'["{self.key(piece["key"])}"]'

        return _PIECE.sub(replaced, text)
