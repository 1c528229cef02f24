"""The console's files, and its Markdown parser. Every address in them is relative, so they work under any prefix.

The files hold no data, so they need no key; the page asks for one when the API does.
"""

import asyncio
from pathlib import Path

from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from covey_core.api.submissions import Body
from covey_core.errors import NotFound

router = APIRouter(include_in_schema=False)

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
FILE_PATHS = frozenset(f"/console/{name}" for name in _FILES)
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types makes the browser refuse innerHTML and its like, so no text can ever become markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/")
async def page() -> FileResponse:
    return await asset("index.html")


@router.get("/docs")
async def reference() -> HTMLResponse:
    return get_swagger_ui_html(openapi_url="openapi.json", title="Covey")


class Markdown(Body):
    text: str


@router.post("/console/markdown")
async def parse_markdown(given: Markdown) -> JSONResponse:
    from covey_router.http.console.markdown import parse  # Only a router whose console is used needs the parser.

    return JSONResponse(await asyncio.to_thread(parse, given.text))


@router.get("/console/{name}")
async def asset(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound("The console has no such file.")
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_TYPES.get(_FILES[name].suffix))
