"""Hides what looks like a credential, in everything that is shown. Unlike redaction, it goes by known forms."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

MASK = "…"

_Value = TypeVar("_Value")

_SHORTEST_SECRET = 6  # A shorter value would be found in ordinary words.
_TOKEN = re.compile(
    r"""
    (?<![A-Za-z0-9])(?:
        [spr]k[-_](?:live|test|proj|ant)[-_][\w-]{4,} | sk-(?=[\w-]{0,40}[\dA-Z])[\w-]{12,}
      | gh[pousr]_[A-Za-z0-9]{12,} | github_pat_\w{12,} | glpat-[\w-]{12,} | xox[a-z]-[\w-]{8,}
      | (?:hf|npm)_(?=[a-z]*[\dA-Z])[A-Za-z0-9]{16,} | pypi-[\w-]{30,} | dapi[0-9a-f]{24,}
      | (?:AKIA|ASIA)[A-Z0-9]{12,} | AIza[\w-]{16,} | ya29\.[\w.-]{12,}
      | eyJ[\w-]{8,}(?:\.[\w-]*){0,2}
    )
    """,
    re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)(.*?)(?=-----END|\Z)")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s'\"`]{1,500}@")
_QUERY = re.compile(r"((?:://|(?<![^\s'\"`(])/)[^\s'\"`?]{0,500}\?)(?=[\w.%-]{1,80}=)[^\s'\"`<>]*[^\s'\"`<>.,:;)\]]")
_SIGNED_PARAMETER = re.compile(r"(?i)([?&](?:[\w-]{0,30}signature|sig|[\w-]{0,30}credential|key|code)=)[^\s'\"`&]+")
_WEBHOOK = re.compile(r"(hooks\.slack\.com/services/|/api/webhooks/|api\.telegram\.org/bot)[\w/:-]+")
_SCHEME = re.compile(r"\b((?:[Bb]earer|Basic) )(?=[\w.~+/=-]{0,40}[\d_=-]|\w{1,40}[A-Z])[\w.~+/=-]{6,}")
_QUOTED_VALUE = r"""[rbfRBF]{0,2}(?P<quote>"{3}|'{3}|["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n])*)"""
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,80})"
# `password = "…"`, `token: str = "…"`, `"api_key": "…"` and `environ["API_KEY"] = "…"`
_ASSIGNED = re.compile(
    rf"""{_NAME}(?:["']\]?)?[ \t]*(?::[ \t]*str[ \t]*=|==|[:=])[ \t]*(?:\(\s*)?(?={_QUOTED_VALUE})"""
)
# `getenv("API_KEY", "…")` and `add_argument("--token", default="…")`
_DEFAULT = re.compile(
    rf"""(?:env\(|\.get\(|default\(|_string\(|_argument\()["']{_NAME}["'],(?:[^()\n]{{0,80}}default=| ?)"""
    rf"(?={_QUOTED_VALUE})"
)
# `--token abc`, `password=abc` and `X-Api-Key: abc`
_BARE = re.compile(rf"{_NAME}(?P<sign>=|: | +)")
_BARE_VALUE = re.compile(r"""(?:Bearer |Basic |[Tt]oken )?(?P<value>[^\s'"`&,;()\[\]{}]+)""")

_SECRET_ENDINGS = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:^|_)(?:pwd|pass|auth|authorization|cookie|dsn)"
    r"|(?:api|access|secret|private|account|auth|license|signing|encryption|subscription|wandb)_?key(?:_id)?)$"
)
# A tokenizer's tokens, and switches such as `--no-auth`.
_NOT_SECRET = re.compile(
    r"(?:^|_)(?:pad|unk|oov|[bes]os|cls|sep|mask|start|end|stop|next|last|first|special|per|max|min|num)_token$"
    r"|^(?:no|use|skip|forward|backward|first|second|single|multi)_(?:pass|auth|token)$"
)


def masked(text: str, secrets: Iterable[str] = (), *, is_code: bool = False) -> str:
    """Mask a text, and keep its lines.

    `secrets` are known values. In code, an unquoted value is a variable, and stays.
    """
    for secret in secrets:
        text = text.replace(secret, MASK + "\n" * secret.count("\n"))
    text = _PRIVATE_KEY.sub(lambda found: found[1] + re.sub(r"[A-Za-z0-9+/=]{8,}", MASK, found[2]), text)
    text = _URL_LOGIN.sub(f"{MASK}@", text)
    for form in (_QUERY, _SIGNED_PARAMETER, _WEBHOOK, _SCHEME):
        text = form.sub(rf"\1{MASK}", text)
    text = _TOKEN.sub(MASK, text)
    values = [found for form in (_ASSIGNED, _DEFAULT) for found in form.finditer(text) if _is_secret(found["name"])]
    values += _bare_values(text, is_code)
    return _with_masks(text, sorted(found.span("value") for found in values if found["value"]))


def masked_command(command: list[str]) -> list[str]:
    hidden = _secret_arguments(command)
    shown = [masked(word) for word in command]
    for index, value in hidden.items():
        shown[index] = command[index][: len(command[index]) - len(value)] + MASK
    return shown


def secrets_of(command: list[str]) -> list[str]:
    """Return what a command line gave as a secret, which is then hidden wherever else it turns up."""
    values = _secret_arguments(command).values()
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def masker_for(command: list[str]) -> Callable[[str], str]:
    """Return the function that masks the texts of a run with this command line."""
    secrets = secrets_of(command)
    return functools.lru_cache(maxsize=None)(lambda text: masked(text, secrets))


def masked_within(value: _Value, mask: Callable[[str], str] = masked) -> _Value:
    """Return a copy of lists, dicts, named tuples and dataclasses, with every text in them masked."""
    copy: _Value = _masked_copy(value, mask)
    return copy


def _masked_copy(value: Any, mask: Callable[[str], str]) -> Any:
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list):
        return [_masked_copy(item, mask) for item in value]
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (_masked_copy(item, mask) for item in value))
    if isinstance(value, dict):
        return {_masked_copy(key, mask): _masked_copy(item, mask) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {name: _masked_copy(item, mask) for name, item in vars(value).items()}
        return dataclasses.replace(value, **fields)
    return value


def _is_secret(name: str) -> bool:
    if name == "--key" or re.fullmatch(r"(?:[A-Z\d]+_)+KEY", name):
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower().strip("_")
    return bool(_SECRET_ENDINGS.search(words)) and not _NOT_SECRET.search(words)


def _bare_values(text: str, is_code: bool) -> Iterator[re.Match[str]]:
    for label in _BARE.finditer(text):
        found = _is_secret(label["name"]) and _BARE_VALUE.match(text, label.end())
        if not found:
            continue
        value = found["value"]
        is_a_word = re.fullmatch(r"[a-z_.]+|[A-Z][a-z]+", value) or text.startswith(("(", "["), found.end())
        if label["name"].startswith("--"):
            is_hidden = not value.startswith("-")
        elif label["sign"] == "=":
            is_hidden = not (is_code and (is_a_word or re.fullmatch(r"[A-Z_.]+", value)))
        else:
            is_hidden = label["sign"] == ": " and not is_a_word and len(value) >= _SHORTEST_SECRET
        if is_hidden:
            yield found


def _secret_arguments(command: list[str]) -> dict[int, str]:
    """Return the values of a command's secret arguments, by their place in it."""
    values = {}
    for index, (before, word) in enumerate(zip(["", *command], command)):
        name, equals, value = word.partition("=")
        if before.startswith("-") and "=" not in before and _is_secret(before) and not word.startswith("--"):
            values[index] = word
        elif equals and re.fullmatch(r"[\w.+-]+", name) and _is_secret(name):
            values[index] = value
    return values


def _with_masks(text: str, spans: list[tuple[int, int]]) -> str:
    pieces = []
    done = 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
