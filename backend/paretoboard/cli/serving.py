"""Commands that run an installation."""

import secrets
import signal
import time
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from paretoboard.cli.options import (
    DEFAULT_WORKERS,
    DataDir,
    Json,
    Plugins,
    load_config,
    open_database,
    prepare_job_command,
    report_errors,
)
from paretoboard.cli.output import print_line
from paretoboard.cli.repeated_options import StrictCommand

app = typer.Typer()


@app.command(cls=StrictCommand)
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    data_dir: DataDir = None,
    plugin: Plugins = None,
    workers: Annotated[int, typer.Option(min=0, max=256, help="Runs that train at once.")] = DEFAULT_WORKERS,
) -> None:
    """Serve the page and the REST API, and train queued runs."""
    with prepare_job_command(data_dir, plugin) as config:
        import socket

        import uvicorn

        from paretoboard.api.app import create_app
        from paretoboard.api.auth import LOOPBACK

        url = f"http://{f'[{host}]' if ':' in host else host.replace('0.0.0.0', 'localhost')}:{port}/"
        if host not in LOOPBACK and not config.full_tokens:
            config.token = secrets.token_urlsafe(24)
            url += f"?token={config.token}"
        # Bound first, so that a port in use stops the start before any run is taken from the queue.
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server_config = uvicorn.Config(
            create_app(config, workers),
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=1,
            timeout_keep_alive=30,
        )
        print_line(f"Paretoboard is at {url}  (Ctrl-C stops it)")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(server_config).run([listener])


@app.command(cls=StrictCommand)
def worker(
    data_dir: DataDir = None,
    plugin: Plugins = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Runs that train at once.")] = DEFAULT_WORKERS,
) -> None:
    """Train queued runs without serving."""
    with prepare_job_command(data_dir, plugin) as config:
        from paretoboard.jobs.queue import JobQueue

        queue = JobQueue(config, open_database(config), workers)
        queue.open()
        for signal_number in (signal.SIGINT, signal.SIGTERM):  # background commands start with SIGINT ignored
            signal.signal(signal_number, signal.default_int_handler)
        print_line("Waiting for runs  (Ctrl-C stops)")
        with suppress(KeyboardInterrupt):
            queue.worker.closing.wait()
        queue.close()


@app.command(cls=StrictCommand)
def backup(
    file: Annotated[
        Path | None, typer.Argument(dir_okay=False, show_default="paretoboard-TIME, in this directory")
    ] = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Copy the database to a new file. Safe while runs train."""
    with report_errors():
        from sqlalchemy import make_url

        from paretoboard.storage.backups import create_backup

        url = make_url(load_config(data_dir).store_url)
        extension = "db" if url.get_backend_name() == "sqlite" else "dump"
        file = file or Path(f"paretoboard-{time.strftime('%Y%m%d-%H%M%S')}.{extension}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the partial copy is removed
        create_backup(url, file)
    print_line(dumps({"file": str(file), "bytes": file.stat().st_size}) if json else f"Wrote {file}.")
