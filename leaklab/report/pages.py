"""Fills the HTML templates. Whatever is put into one is escaped."""

from __future__ import annotations

import functools
import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from leaklab import __version__
from leaklab.model import units
from leaklab.model.result import place
from leaklab.model.safe_text import printable, shortened

_CODE_SPAN = re.compile(r"`([^`]+)`")


def render(template_name: str, **context: Any) -> str:
    return _environment().get_template(template_name).render(context)


def compile_templates(*names: str) -> None:
    for name in names:
        _environment().get_template(name)


def prose(text: str) -> Markup:
    """A sentence, with what stands between backticks set as code."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(printable(text)))))


def _spelled_out(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(printable(line) for line in value.split("\n"))
    return value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaklab.report"),
        autoescape=True,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(size=units.size, duration=units.duration, counted=units.counted, prose=prose)
    environment.filters["short"] = lambda value, length=160: shortened(str(value), length)
    environment.globals.update(version=__version__, place=place)
    return environment
