"""What the server answers. No request names a path: files go by their place on the command line."""

import asyncio
import mimetypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from equiscale.errors import EquiscaleError, OptionError
from equiscale.files import check_source
from equiscale.viewer.cutting import MOST_CUT_SIDE, MOST_VIEW_SIDE, Cut, Look, cut_picture, learned_view
from equiscale.viewer.guard import Guard
from equiscale.viewer.sources import Source

_PAGE = Path(__file__).with_name("page")


def make_app(sources: Sequence[Source], root: str) -> FastAPI:
    """Everything is served below the path `root`."""
    app = FastAPI(openapi_url=None)
    turns = [asyncio.Lock() for _ in sources]

    def source_at(number: int) -> Source:
        if not 0 <= number < len(sources):
            raise HTTPException(404)
        return sources[number]

    async def draw_in_turn(number: int, request: Request, draw: Callable[[Source], bytes]) -> Response:
        """The page hangs up on a view that the user has left, which is then never drawn."""
        source = source_at(number)
        async with turns[number]:
            if await request.is_disconnected():
                return Response(status_code=204)
            return Response(await run_in_threadpool(draw, source), media_type="application/octet-stream")

    @app.get(root + "/files")
    def files() -> Response:
        limits = {"cut": MOST_CUT_SIDE, "view": MOST_VIEW_SIDE}
        return JSONResponse({"files": [source.describe() for source in sources], "limits": limits})

    @app.get(root + "/files/{number}/cut")
    async def cut(number: int, request: Request, wanted: Annotated[Cut, Query()]) -> Response:
        return await draw_in_turn(number, request, lambda source: cut_picture(source, wanted))

    @app.get(root + "/files/{number}/view")
    async def view(number: int, request: Request, wanted: Annotated[Look, Query()]) -> Response:
        return await draw_in_turn(number, request, lambda source: learned_view(source, wanted))

    @app.get(root + "/files/{number}/video")
    def video(number: int) -> Response:
        source = source_at(number)
        if source.media_type is None:
            raise HTTPException(404)
        check_source(source.path)
        return FileResponse(source.path, media_type=source.media_type)

    @app.exception_handler(EquiscaleError)
    def explain(_: Request, error: EquiscaleError) -> Response:
        status = 400 if isinstance(error, OptionError) else 409
        return PlainTextResponse(str(error).encode(errors="replace"), status)

    # The Windows registry may call these plain text, which browsers will not use.
    for suffix, kind in ((".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml")):
        mimetypes.add_type(kind, suffix)
    app.mount(root, StaticFiles(directory=_PAGE, html=True))
    # A site can point its own name at 127.0.0.1, but its requests still carry that name.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_middleware(Guard)
    return app
