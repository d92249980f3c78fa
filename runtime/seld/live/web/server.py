"""The page, its stream of updates, and the health and metrics endpoints."""

import asyncio
import hmac
import json
import logging
import re
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from seld.errors import SettingsError
from seld.live.outputs.background import Output
from seld.live.update import Update
from seld.outputs.events import rounded

_log = logging.getLogger(__name__)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_FILES = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_STALE_SECONDS = 5
_QUEUED_MESSAGES = 50  # for each browser; a slower one is disconnected, and connects again
_REMEMBERED_EVENTS = 200
_MOST_BROWSERS = 32


def _listen(address: str, token: str | None) -> socket.socket:
    parts = re.fullmatch(r"(?:\[?(.*?)\]?:)?(\d{1,5})", address)
    if not parts or int(parts[2]) > 65_535:
        raise SettingsError(f"{address}: --web-address must be HOST:PORT or PORT")
    host = parts[1] or _LOOPBACK[0]
    if host not in _LOOPBACK and not token:
        raise SettingsError(f"{address}: other machines could reach this address, so it needs --web-token")
    try:
        return socket.create_server((host, int(parts[2])), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SettingsError(
            f"{address}: cannot listen there ({error.strerror}); choose another --web-address"
        ) from None


def _levels(update: Update) -> list[float]:
    """Each channel's peak, in decibels below full scale."""
    if update.audio is None:
        return []
    peaks = np.nan_to_num(np.abs(update.audio.T.copy()).max(1)).clip(1e-5, 1)
    return [round(level, 1) for level in (20 * np.log10(peaks)).tolist()]


class WebPage(Output):
    name = "web page"

    def __init__(
        self,
        address: str,
        token: str | None,
        classes: Sequence[str],
        thresholds: Sequence[float],
        dropped: Callable[[], Mapping[str, int]],
    ) -> None:
        self._token, self._dropped = token, dropped
        self._shown = [index for index, threshold in enumerate(thresholds) if threshold <= 1]
        self._setup = {"classes": [classes[i] for i in self._shown], "thresholds": [thresholds[i] for i in self._shown]}
        self._counts = Counter({classes[index]: 0 for index in self._shown})
        self._history: deque[object] = deque(maxlen=_REMEMBERED_EVENTS)
        self._latest, self._heard = Update("", 0, 0, "starting"), time.monotonic()
        self._message: dict[str, Any] = {}
        self._browsers: set[asyncio.Queue[bytes | None]] = set()
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

        listener = _listen(address, token)
        app = web.Application(middlewares=[self._guard])
        app.add_routes([web.get(path, self._file) for path in _FILES])
        app.add_routes(
            [web.get("/updates", self._updates), web.get("/health", self._health), web.get("/metrics", self._metrics)]
        )
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        host, port = listener.getsockname()[:2]
        _log.info(
            "the page is at http://%s:%d/%s",
            f"[{host}]" if ":" in host else host,
            port,
            "?token=TOKEN" if token else "",
        )

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if self._token:
            given = request.query.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer ")
            if request.path not in _FILES and not hmac.compare_digest(
                given.encode(errors="replace"), self._token.encode()
            ):
                raise web.HTTPUnauthorized(text="this needs the token")
        elif request.url.host not in _LOOPBACK:  # a web site whose name has been pointed at this machine
            raise web.HTTPForbidden(text="open this page as localhost")
        return await handler(request)

    async def _file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(Path(__file__).with_name(_FILES[request.path]), headers=_HEADERS)

    def _trouble(self) -> str:
        return self._latest.trouble or ("no audio" if time.monotonic() - self._heard > _STALE_SECONDS else "")

    async def _health(self, request: web.Request) -> web.StreamResponse:
        trouble = self._trouble()
        return web.json_response({"healthy": not trouble, "trouble": trouble or None}, status=503 if trouble else 200)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("seld_healthy", "Whether plausible audio is flowing.", int(not self._trouble()))
        yield CounterMetricFamily("seld_overruns", "Times that audio was lost.", self._latest.overruns)
        for name, text, label, counts in (
            ("seld_events", "Events that have started.", "class", self._counts),
            ("seld_dropped_updates", "Updates that an output missed.", "output", self._dropped()),
        ):
            family = CounterMetricFamily(name, text, labels=[label])
            for key, count in counts.items():
                family.add_metric([key], count)
            yield family

    async def _updates(self, request: web.Request) -> web.StreamResponse:
        if len(self._browsers) >= _MOST_BROWSERS:
            raise web.HTTPServiceUnavailable(text="too many browsers")
        response = web.StreamResponse(headers={**_HEADERS, "Content-Type": "text/event-stream"})
        messages: asyncio.Queue[bytes | None] = asyncio.Queue()
        messages.put_nowait(_server_event({**self._message, **self._setup, "events": list(self._history)}))
        self._browsers.add(messages)
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while message := await messages.get():
                    await response.write(message)
        finally:
            self._browsers.discard(messages)
        return response

    def send(self, update: Update) -> None:
        message = {
            "source": update.source,
            "seconds": update.seconds,
            "trouble": update.trouble,
            "levels": _levels(update),
            "scores": [rounded(update.scores[index], 3) for index in self._shown] if update.scores else [],
            "detections": [
                {
                    "class": each.label,
                    **{key: rounded(getattr(each, key)) for key in ("azimuth", "elevation", "spread")},
                }
                for each in update.detections
            ],
        }
        self._loop.call_soon_threadsafe(self._broadcast, update, message)

    def _broadcast(self, update: Update, message: dict[str, Any]) -> None:
        self._latest, self._heard, self._message = update, time.monotonic(), message
        self._counts.update(event.label for event in update.started)
        records = list(update.records())
        self._history.extend(records)
        data = _server_event({**message, "events": records}) if self._browsers else b""
        for messages in list(self._browsers):
            slow = messages.qsize() > _QUEUED_MESSAGES
            messages.put_nowait(None if slow else data)
            if slow:
                self._browsers.discard(messages)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)


def _server_event(message: Mapping[str, object]) -> bytes:
    return f"data: {json.dumps(message)}\n\n".encode()
