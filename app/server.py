"""Running the service: the checks before it starts, and the tuning of each worker."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from app import log
from app.configuration import Configuration
from app.errors import CannotStart, Unavailable
from app.http.protocol.supervisor import Supervisor
from app.settings import Settings, is_loopback
from app.store import connect

UVICORN_TUNING: dict[str, Any] = {
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "log_config": None,
    "log_level": "warning",
    "ws": "none",
    # Longer than the idle time of common load balancers, which would otherwise reuse a connection as it closes.
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 20,
    "timeout_worker_healthcheck": 30,
}


def tune_interpreter() -> None:
    """Tunes garbage collection and thread switching for short pauses. Call it once everything is imported."""
    # Collections that walk every module's objects are what makes the slowest requests slow.
    gc.collect()
    gc.freeze()
    # Young collections come often enough to be short, and full ones hardly ever.
    gc.set_threshold(4000, 1, 1000)
    # Freeing one large block makes glibc keep freed memory of twice its size, and not fault it in anew for each body.
    bytes(8 * 2**20)
    # The event loop waits this long for the interpreter each time that a computing thread has it.
    sys.setswitchinterval(0.0005)


def create_worker(configuration: Configuration) -> ASGIApp:
    """Makes the application. Uvicorn calls this in each worker process."""
    import pyarrow
    from threadpoolctl import threadpool_limits

    import app.ingest.binary.arrow
    import app.ingest.csv.reader  # noqa: F401
    from app.http.gateway import Gateway

    # Loading Arrow for the first CSV, and pandas with it where that is installed, would hold up every other request.
    pyarrow.array([])
    log.configure(configuration.settings.log_format)
    gateway = Gateway(configuration)
    # Cores are shared out by running more workers. BLAS threads would only spin against them.
    threadpool_limits(1)
    _before_stopping(lambda: setattr(gateway.service, "is_stopping", True) if hasattr(gateway, "service") else None)
    tune_interpreter()
    return gateway


def _before_stopping(action: Callable[[], None]) -> None:
    """Runs `action` at the signal to stop. Uvicorn tells the application only once open responses have ended."""
    for number in (signal.SIGINT, signal.SIGTERM):
        stop = signal.getsignal(number)

        def handle(number: int, frame: Any, stop: Any = stop) -> None:
            action()
            stop(number, frame)

        signal.signal(number, handle)


async def _describe_store(settings: Settings) -> str:
    store = connect(settings.store.get_secret_value(), settings.store_options())
    try:
        await store.open()
        return f"{store.description}\n  {(await store.check())['durability']}"
    except Unavailable as error:
        return f"{store.description}\n  not reachable yet, so requests get 503 until it is: {error}"
    finally:
        await store.close()


def _describe_statsd(settings: Settings) -> str:
    from app.protocols.statsd_listener import bind

    address = f"UDP port {settings.statsd_port} of {settings.statsd_host}"
    try:
        bind(settings).close()
    except (OSError, UnicodeError) as error:
        raise CannotStart(f"cannot take statsd on {address}: {error}") from None
    warning = "" if is_loopback(settings.statsd_host) else "\n  anyone who reaches it can write: statsd has no tokens"
    return f"statsd is taken on {address}{warning}"


def serve(configuration: Configuration, say: Callable[[str], None]) -> None:
    """Runs the service until it is told to stop. Raises `CannotStart`."""
    settings = configuration.settings
    log.configure(settings.log_format)
    store = asyncio.run(_describe_store(settings))
    opening = f"bayesd is starting at {settings.own_url}\nData is kept in {store}"
    if settings.statsd_port is not None:
        opening += f"\n{_describe_statsd(settings)}"
    if settings.log_format == "text":
        say(opening)
    else:
        log.log_event("starting", "; ".join(map(str.strip, opening.splitlines())))
    config = uvicorn.Config(
        partial(create_worker, configuration),
        settings.host,
        settings.port,
        factory=True,
        workers=settings.workers,
        lifespan="on",
        http="app.http.protocol.express_connection:ExpressConnection",
        **UVICORN_TUNING,
    )
    if settings.workers > 1:
        return _run_workers(config, configuration)
    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt):
        server.run()
    if not server.started:
        raise CannotStart("the service did not start; its log has the cause")
    return None


def _run_workers(config: uvicorn.Config, configuration: Configuration) -> None:
    def reload() -> bool:
        """Checks the file for the workers, and keeps it for any that start later."""
        nonlocal configuration
        if (reloaded := configuration.reloaded()) is None:
            return False
        configuration, config.app = reloaded, partial(create_worker, reloaded)
        log.configure(reloaded.settings.log_format)
        return True

    with TemporaryDirectory(prefix="bayesd-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        Supervisor(config, reload if configuration.path else None).run()
