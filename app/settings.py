"""How the service is run. A flag wins over a `BAYESD_*` variable, and that over a key of the settings file."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from app.errors import CannotStart
from app.log import LogFormat
from app.names import PatternText
from app.store.base import StoreOptions
from estimators.schema import explain

MEGABYTE = 2**20
_folder: ContextVar[Path] = ContextVar("folder")
"""Of the settings file that is being read."""


def _read_secret(given: Any) -> Any:
    match given:
        case {"env": str(variable), **others} if not others:
            if not (text := os.environ.get(variable, "")):
                raise ValueError(f"the variable {variable} is not set")
        case {"file": str(file), **others} if not others:
            try:
                text = (_folder.get(Path()) / file).read_text("utf-8-sig").strip()
            except (OSError, UnicodeError) as error:
                raise ValueError(f"cannot read {file}: {getattr(error, 'strerror', 'it is not UTF-8')}") from None
        case str(text):
            pass
        case SecretStr():
            return given
        case _:
            raise ValueError('give text, {env = "NAME"} or {file = "PATH"}')
    if not text:
        raise ValueError("it is empty")
    return SecretStr(text)


Secret = Annotated[SecretStr, BeforeValidator(_read_secret)]
"""Text that is never shown. The settings file may give it as `{env = "NAME"}` or `{file = "PATH"}`."""


@contextmanager
def reading(path: Path | None) -> Iterator[dict[str, Any]]:
    """The contents of a settings file, or none. Within the block, files of secrets are found from its folder."""
    if path is None:
        yield {}
        return
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise CannotStart(f"cannot read the settings file {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise CannotStart(f"{path} is not valid TOML in UTF-8: {error}") from None
    previous = _folder.set(path.parent)
    try:
        yield document
    except CannotStart as error:
        raise CannotStart(f"with {path}: {error}") from None
    finally:
        _folder.reset(previous)


def _default_store() -> SecretStr:
    return SecretStr(f"sqlite:///{user_data_path('bayesd') / 'bayesd.db'}")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class StoreSettings(BaseSettings):
    """What any program that opens the store needs."""

    model_config = SettingsConfigDict(
        env_prefix="BAYESD_", env_ignore_empty=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    store: Secret = Field(default_factory=_default_store)
    """The store's URL. By default, an SQLite file in the user's data folder."""
    throwaway: bool = False
    """Accept a Redis that may evict keys or has no append-only file."""
    provider_durable: bool = False
    """Accept a managed Redis that has no append-only file, and keeps its data by other means."""
    replicas: int | None = Field(None, ge=0)
    """The fewest replicas that must hold a commit. Unless it is 0, Sentinel and Cluster wait for every healthy one."""
    key_prefix: str = Field("bayesd", pattern=r"^[\w.:-]+$")
    """Starts every Redis key, so that several services can share one Redis."""
    store_timeout: float = Field(3.0, gt=0)
    """Seconds to wait for the store before answering 503."""
    id_seconds: float = Field(3600.0, gt=0)
    """How long idempotency keys and event ids are remembered."""
    max_estimators: int = Field(10_000_000, gt=0)
    """The most estimators that the store may hold."""
    cache_mb: float = Field(64.0, gt=0)
    """Memory for each worker's cache of states."""

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`combine` reads the variables, since they come between the flags and the file."""
        return (init_settings,)

    @classmethod
    def combine(cls, from_file: Mapping[str, Any], flags: Mapping[str, Any]) -> Self:
        """The file's settings, the variables on top, and on those the flags that were given. Raises `CannotStart`."""
        variables = EnvSettingsSource(cls)()
        # Kubernetes and Docker's links set these to the address of a service named bayesd, or bayesd-statsd.
        for name in ("port", "statsd_port"):
            if str(variables.get(name)).startswith(("tcp://", "udp://")):
                del variables[name]
        given = {name: flag for name, flag in flags.items() if flag is not None}
        try:
            return cls(**{**from_file, **variables, **given})
        except ValidationError as invalid:
            raise CannotStart(explain(invalid, cls)) from None

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """These settings alone, whatever else the settings file `config` holds. Raises `CannotStart`."""
        with reading(config) as document:
            return cls.combine({key: document[key] for key in document.keys() & cls.model_fields.keys()}, flags)

    def store_options(self) -> StoreOptions:
        return StoreOptions(
            prefix=self.key_prefix,
            max_estimators=self.max_estimators,
            id_seconds=self.id_seconds,
            timeout=self.store_timeout,
            replicas=self.replicas,
            provider_durable=self.provider_durable,
            throwaway=self.throwaway,
        )


class Settings(StoreSettings):
    """What the HTTP service needs besides."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token."""
    port: int = Field(8000, ge=1, le=65535)
    """The port to listen on."""
    workers: int = Field(1, ge=1)
    """Processes; one for each core that the service may use."""
    token: Secret | None = None
    """Lets its bearer do everything."""
    read_token: Secret | None = None
    """Lets its bearer ask every question, and change nothing."""
    max_body_mb: float = Field(32.0, gt=0)
    """The largest request body, before and after gzip."""
    max_waiting: int = Field(20_000, gt=0)
    """Changes and reads that may wait for the store in one worker, before further ones get 503."""
    public_url: str | None = Field(None, pattern=r"^https?://[^\s/?#|<>][^\s?#|<>]*$")
    """Where people reach the service, for the links in alerts. By default, the address that it listens on."""
    log_format: LogFormat = "text"
    """`text`, or `json` for one object a line."""
    max_auto_estimators: int = Field(10_000, ge=0, le=1_000_000)
    """The most estimators that agents' series get without a template. 0 turns that off."""
    gauge_metrics: list[PatternText] = Field(["mem.*_total", "disk.inodes_total"])
    """Patterns of metrics that are gauges although they end in `_total`, `_count`, `_sum` or `_bucket`."""
    statsd_port: int | None = Field(None, ge=1, le=65535)
    """The UDP port on which to take statsd and DogStatsD. None by default."""
    statsd_host: str = Field("127.0.0.1", min_length=1)
    """The address for that port. statsd has no tokens, so anyone who reaches it can write."""
    statsd_flush_seconds: float = Field(10.0, ge=0.1, le=3600)
    """The interval over which statsd's counters are summed."""
    statsd_signed_gauges: Literal["auto", "add", "set"] = "auto"
    """Whether `-5|g` is added to a gauge, as in statsd, or sets it, as in DogStatsD. `auto` goes by the line."""

    @property
    def own_url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"
