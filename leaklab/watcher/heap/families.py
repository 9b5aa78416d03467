"""Makes one root of the many variables that a program has made by number, such as `c0` to `c9999`."""

from __future__ import annotations

import re

from leaklab.watcher.heap.holders import Root

_FEWEST_MEMBERS = 64  # Nobody writes so many by hand, and a census records no more holders than about this.
_NUMBER = re.compile(r"\d+")


def joined(roots: list[Root]) -> list[Root]:
    """Return the roots of one namespace, with each large family as one root that has `*` for the numbers."""
    if len(roots) < _FEWEST_MEMBERS:
        return roots
    families: dict[str, list[Root]] = {}
    for root in roots:
        name = root.path
        if root.role is None:
            name = _NUMBER.sub("*", name)
        families.setdefault(name, []).append(root)
    found = []
    for name, members in families.items():
        if len(members) < _FEWEST_MEMBERS:
            found += members
        else:
            found.append(Root(name, [member.value for member in members], "family", members[0].scope))
    return found
