"""The command `watch`."""

import json
import signal
import threading
from typing import Annotated

from typer import Argument, Option

from vad.api import watch as api
from vad.cli import options
from vad.cli.progress import ConsoleProgress
from vad.plain_data import plain_value


def watch(
    url: Annotated[
        str,
        Argument(
            metavar="URL",
            help="The stream: an rtsp(s):// or http(s):// address, a device such as /dev/video0, "
            "or a file to replay. Give env:NAME to read the address from an environment variable.",
        ),
    ],
    store: options.StoreLocation,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="The name to give the camera.")
    ] = None,
    segment: Annotated[
        str, Option(metavar="LENGTH", help="The length of each recorded file.")
    ] = "20s",
    duration: Annotated[
        str | None, Option(metavar="LENGTH", help="Stop after this long, as in 8h.")
    ] = None,
    proxy: Annotated[
        str | None,
        Option(metavar="URL", help="Reach an http(s):// stream through this HTTP proxy."),
    ] = None,
    insecure: Annotated[
        bool, Option("--insecure", help="Accept any TLS certificate, such as a self-signed one.")
    ] = False,
    cameras_file: options.CamerasFile = None,
    timezone: options.Timezone = None,
    recipe: options.RecipeName = None,
    models: options.Models = None,
    settings: options.Settings = None,
) -> None:
    """Record a live stream into the store, and print each event as a line of JSON."""
    stop = threading.Event()
    alerts = api.watch(
        url,
        store,
        camera=camera,
        segment=segment,
        duration=duration,
        proxy=proxy,
        insecure=insecure,
        cameras_file=cameras_file,
        timezone=timezone,
        recipe=recipe,
        model=models or (),
        settings=settings or (),
        progress=ConsoleProgress(),
        stop=stop,
    )

    def finish(*_: object) -> None:
        # What is recorded still gets scanned, unless a second Ctrl-C interrupts that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    for alert in alerts:
        print(json.dumps(plain_value(alert), ensure_ascii=False), flush=True)
