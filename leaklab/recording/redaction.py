"""Makes a recording fit to be shared, one record at a time.

It works on decoded JSON, and trusts none of it: a recording that is redacted afterwards may be
damaged, or newer.
"""

from __future__ import annotations

from leaklab.recording import machine, redaction_table
from leaklab.recording.field_rules import number
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.records import Json
from leaklab.recording.text_rules import TextRules


class Redactor:
    """Applies the table of redaction. Each process that writes to a redacted recording has one.

    It never raises, and threads may share it.
    """

    def __init__(self, pseudonyms: Pseudonyms | None = None) -> None:
        self._text = TextRules(pseudonyms or Pseudonyms())
        self._rules = redaction_table.rules_by_type(self._text)

    def header(self, header: Json) -> Json:
        """Return what may stay of the header.

        It says `redacted`, and such a recording is never redacted again.
        """
        self._text.use_plain_file_names()
        kept = redaction_table.header_rule(self._text)(header)
        mark = machine.mark(header.get("host"), header.get("started"))
        return {**kept, "host": None, "machine": mark, "redacted": True}

    def record(self, record: Json) -> Json | None:
        """Return what may stay of a record, or None if nothing may."""
        try:
            rule = self._rules[record["r"]]
            return {"r": record["r"], "t": number(record["t"]), **rule(record)}
        except Exception:
            return None
