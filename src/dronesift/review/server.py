"""The page's server. It answers only on loopback, and only to its own page."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import av
import uvicorn
from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, FiniteFloat

from dronesift.archive.verdicts import Verdict
from dronesift.common.errors import DronesiftError
from dronesift.common.files import digest
from dronesift.common.tables import csv_text
from dronesift.events.zones import Mask, Pixel, Polygon
from dronesift.report.html import render
from dronesift.review.folder import Folder, Scope
from dronesift.video.excerpts import frames_in
from dronesift.video.writer import write_excerpt

LOOPBACK, USUAL_PORT = "127.0.0.1", 8321
OWN_NAMES = LOOPBACK, "localhost"
MAX_BODY_BYTES = 16 << 20
MAX_EXCERPT_S, KEPT_EXCERPTS = 30, 20


class Judgement(BaseModel):
    id: str
    label: str
    was: str = ""
    note: str = Field("", max_length=2000)


class Click(BaseModel):
    source: str
    time_s: FiniteFloat
    x: Pixel
    y: Pixel


class Drawing(BaseModel):
    scope: Scope
    polygon: Polygon


def review_app(folder: Folder, scratch: Path) -> FastAPI:
    """`scratch` holds the footage that it has cut for the browser."""
    app, nonce = FastAPI(openapi_url=None), secrets.token_urlsafe()
    encoding = threading.Lock()  # one at a time, which leaves a core for the verdicts

    @app.middleware("http")
    async def only_its_own_page(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        refusal = _refusal(request)
        response = JSONResponse({"detail": refusal}, 403) if refusal else await answer(request)
        response.headers.update(
            {
                "Content-Security-Policy": f"default-src 'self' data:; script-src 'nonce-{nonce}'; "
                "style-src 'unsafe-inline'; frame-ancestors 'none'",
                "Cross-Origin-Resource-Policy": "same-origin",
                "Cross-Origin-Opener-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-cache",
            }
        )
        return response

    @app.exception_handler(DronesiftError)
    @app.exception_handler(av.FFmpegError)
    @app.exception_handler(OSError)
    def tell(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 409)

    @app.get("/")
    def page() -> Response:
        data = {"revision": folder.revision(), "verdicts": folder.verdicts()} | folder.page()
        return HTMLResponse(render("review.html", summary=folder.summary(), data=data, nonce=nonce))

    @app.get("/api/news")
    def news(events: str = "", verdicts: str = "", summary: str = "") -> Response:
        """What has changed since that revision."""
        now = folder.revision()
        changed: dict[str, Any] = {"revision": now}
        if events != now["events"]:
            changed["data"] = folder.page()
        if verdicts != now["verdicts"]:
            changed["verdicts"] = folder.verdicts()
        if summary != now["summary"]:
            changed["header"] = render("header.html", summary=folder.summary())
        return JSONResponse(changed)

    @app.post("/api/verdicts")
    def judge(judgements: list[Judgement]) -> None:
        folder.judge([(j.id, Verdict(j.label, j.note.strip()), j.was) for j in judgements])

    @app.post("/api/missed")
    def missed(click: Click) -> dict[str, str]:
        return {"id": folder.mark_missed(click.source, click.time_s, click.x, click.y)}

    @app.get("/api/masks/{source}")
    def masks(source: str) -> list[Mask]:
        return folder.masks_of(source)

    @app.post("/api/masks/{source}")
    def add_mask(source: str, drawing: Drawing) -> list[Mask]:
        folder.add_mask(source, drawing.scope, drawing.polygon)
        return folder.masks_of(source)

    @app.delete("/api/masks/{source}")
    def remove_mask(source: str, mask: Annotated[Mask, Body()]) -> list[Mask]:
        folder.remove_mask(mask)
        return folder.masks_of(source)

    @app.get("/confirmed.csv")
    def confirmed() -> Response:
        return Response(csv_text(folder.confirmed()), media_type="text/csv")

    @app.get("/footage/{source}")
    def footage(
        source: str, start: Annotated[FiniteFloat, Query(ge=0)], end: FiniteFloat
    ) -> Response:
        video, span = folder.video(source), (start, min(end, start + MAX_EXCERPT_S))
        with encoding:
            if not (excerpt := scratch / f"{digest(source, video.length_s, span)}.mp4").exists():
                for old in sorted(scratch.iterdir(), key=lambda p: p.stat().st_mtime)[
                    :-KEPT_EXCERPTS
                ]:
                    old.unlink()
                path = video.path(folder.results.folder)
                frames = frames_in([span], path, video.stream, video.keyframes)
                if not write_excerpt(excerpt, frames, start, crf=21, preset="ultrafast"):
                    raise DronesiftError(f"{video.file}: has no picture from {start:.1f} s on.")
        return FileResponse(excerpt)

    for name in ("pictures", "clips"):
        (files := folder.results.folder / name).mkdir(exist_ok=True)
        app.mount(f"/{name}", StaticFiles(directory=files))
    return app


def _refusal(request: Request) -> str | None:
    """Another site can reach loopback through its visitor's browser, or under a name of its own."""
    headers, host = request.headers, request.headers.get("host", "")
    if host.partition(":")[0] not in OWN_NAMES:
        return f"Open it as {LOOPBACK} or localhost."
    is_link = (request.method, request.url.path, headers.get("sec-fetch-dest")) == (
        "GET",
        "/",
        "document",
    )
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if (foreign and not is_link) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Only its own page may ask."
    if request.method != "GET":
        length = headers.get("content-length", "")
        if not headers.get("content-type", "").startswith("application/json"):
            return "Send JSON."
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return "Send at most 16 MiB, and say how much."
    return None


def serve(path: Path, port: int | None, ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `ready` is given the page's address."""
    folder = Folder(path)
    with _listening(port) as listener, TemporaryDirectory() as scratch:
        config = uvicorn.Config(
            review_app(folder, Path(scratch)), log_level="warning", timeout_graceful_shutdown=2
        )
        ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        raise DronesiftError(
            f"--port {port}: cannot be used ({error.strerror}). Give another."
        ) from error
    # Without this, each small reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
