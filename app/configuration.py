"""All that the operator configures: the settings, and the sections of the settings file. SIGHUP reloads it.

To add a section, give `Sections` a field, and apply it in `Service.configure`. `Sections` is checked whole before
anything is applied, so a rule that spans sections is one of its validators.
"""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator, model_validator

from app.access import ALL_RIGHTS, Right
from app.alerts.contacts import Contact
from app.alerts.rules import Rule
from app.errors import CannotStart
from app.log import log_event
from app.names import NameText, PatternText
from app.settings import Secret, Settings, is_loopback, reading
from app.writes.definition import Template
from estimators.errors import EstimatorError
from estimators.schema import Schema, explain

RELOADED_SETTINGS = frozenset(["token", "read_token", "max_body_mb", "log_format", "public_url"])
"""The others are read once, at the start."""
_MAKE_TOKEN = 'export BAYESD_TOKEN=$(python3 -c "import secrets; print(secrets.token_urlsafe())")'


class Token(Schema):
    token: Secret
    may: Annotated[list[Right], Field(min_length=1)]
    match: PatternText | None = None
    """The estimators that it reaches. All, by default."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr) -> SecretStr:
        text = token.get_secret_value()
        if not text.isprintable() or text != text.strip():
            raise ValueError("a token is one line, with no space at either end")
        return token


def _has_model(template: Template) -> Template:
    try:
        _ = template.model
    except EstimatorError as bad:
        raise ValueError(str(bad)) from None
    return template


class Sections(Schema):
    """The tables of the settings file, each with its entries by name."""

    templates: dict[NameText, Annotated[Template, AfterValidator(_has_model)]] = Field({})
    rules: dict[NameText, Rule] = Field({})
    contacts: dict[NameText, Contact] = Field({})
    tokens: dict[NameText, Token] = Field({})

    @model_validator(mode="after")
    def _rules_name_contacts(self) -> Self:
        for name, rule in self.rules.items():
            if complaint := rule.unknown_contact(self.contacts):
                raise ValueError(f"rules.{name}.{complaint}")
        return self


@dataclass(frozen=True)
class Configuration:
    """Checked whole. It is pickled for each worker process."""

    settings: Settings
    sections: Sections
    tokens: list[tuple[str, Token]]
    """With their names: those of the file's section, and `token` and `read_token` of the settings."""
    needs_token: bool
    """Stays so if a reload removes the last token, since that must not open the service to all."""
    path: Path | None
    flags: dict[str, Any] = field(repr=False)

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """From the settings file `config`, the variables and the flags. Raises `CannotStart`, naming the key."""
        with reading(config) as document:
            tables = {key: document.pop(key) for key in Sections.model_fields if key in document}
            if unknown := [key for key in document if key not in Settings.model_fields]:
                known = ", ".join([*Settings.model_fields, *Sections.model_fields])
                raise CannotStart(f"{unknown[0]}: unknown key (known: {known})")
            settings = Settings.combine(document, flags)
            try:
                sections = Sections.model_validate(tables)
            except ValidationError as invalid:
                raise CannotStart(explain(invalid, Sections)) from None
            tokens = _tokens(settings, sections)
        return cls(settings, sections, tokens, bool(tokens), config and config.absolute(), flags)

    def reloaded(self) -> Self | None:
        """The file as it is now, but for the settings that need a restart. If it is bad, logs why and returns None."""
        try:
            new = self.load(self.path, **self.flags)
        except CannotStart as error:
            log_event("reload_refused", f"Refused to reload, and kept the old settings: {error}", logging.ERROR)
            return None
        fixed = {name: old for name, old in self.settings if name not in RELOADED_SETTINGS}
        if waiting := [name for name, old in fixed.items() if getattr(new.settings, name) != old]:
            message = f"Only a restart can change {', '.join(waiting)}"
            log_event("needs_restart", message, logging.WARNING, keys=waiting)
        settings = new.settings.model_copy(update=fixed)
        return replace(new, settings=settings, needs_token=self.needs_token or new.needs_token)

    def _by_key(self) -> dict[str, Any]:
        tables = self.sections.model_dump()
        return dict(self.settings) | {
            f"{table}.{name}": tables[table][name] for table in tables for name in tables[table]
        }

    def changes_since(self, old: Self) -> list[str]:
        """The keys that were added, changed or removed."""
        now, then = self._by_key(), old._by_key()
        return [key for key in now | then if now.get(key) != then.get(key)]


def _tokens(settings: Settings, sections: Sections) -> list[tuple[str, Token]]:
    if settings.read_token is not None and settings.token in (None, settings.read_token) and not sections.tokens:
        raise CannotStart(f"BAYESD_READ_TOKEN needs a different BAYESD_TOKEN for writing: {_MAKE_TOKEN}")
    plain = (("BAYESD_TOKEN", settings.token, sorted(ALL_RIGHTS)), ("BAYESD_READ_TOKEN", settings.read_token, ["read"]))
    tokens = [(name, Token.model_construct(token=secret, may=may)) for name, secret, may in plain if secret]
    tokens += sections.tokens.items()
    if not tokens and not is_loopback(settings.host):
        raise CannotStart(
            f"anyone who reaches {settings.host} could change your data; set a token first: {_MAKE_TOKEN}"
        )
    names: dict[SecretStr, str] = {}
    for name, token in tokens:
        if token.token in names:
            raise CannotStart(f"tokens.{name}.token: it is the same as {names[token.token]}; give each its own")
        names[token.token] = name
    return tokens


@asynccontextmanager
async def reload_on_hangup(configuration: Configuration, apply: Callable[[Configuration], None]) -> AsyncIterator[None]:
    """Within the block, applies the settings file again at each SIGHUP, if there is a file and such a signal."""
    asked = asyncio.Event()
    if configuration.path is not None and sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)

    async def follow(current: Configuration) -> None:
        while await asked.wait():
            asked.clear()
            if new := await asyncio.to_thread(current.reloaded):
                apply(new)
                changed, current = new.changes_since(current), new
                log_event("reloaded", f"Reloaded {new.path}, changing {', '.join(changed) or 'nothing'}", keys=changed)

    following = asyncio.create_task(follow(configuration))
    try:
        yield
    finally:
        following.cancel()
