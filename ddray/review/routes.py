"""The page's addresses. None takes a path: footage is named by its video in the history, and by nothing else."""

import json
import posixpath
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ddray import storage
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.label_files import LABELS_FILE, labelled_clips
from ddray.errors import DdrayError, FootageGoneError, InputError
from ddray.review.desk import Answer, Desk, Undoing
from ddray.review.moments import Moment
from ddray.review.playback import AROUND_S, LONGEST_S, skeletons
from ddray.review.queues import Filters
from ddray.skeleton import PARENTS, Joint
from ddray.storage.paths import without_credentials

PAGE_FILES = Path(__file__).with_name("page")
WORTH_LABELLING = 8
"""At a time, since each decision changes what is worth the most."""
TILES = 12
_POLICY = (
    "default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self'; connect-src 'self'; media-src blob:; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class _Nothing(BaseModel):
    pass


class _OfVideo(BaseModel):
    video: str


class _OfMoment(_OfVideo):
    start_s: FiniteFloat
    end_s: FiniteFloat


class _OfClip(_OfMoment):
    @model_validator(mode="after")
    def _is_short(self) -> Self:
        if not 0 < self.end_s - self.start_s <= LONGEST_S + 2 * AROUND_S + 0.01:
            raise ValueError(f"a clip lasts up to {LONGEST_S + 2 * AROUND_S:g} s")
        return self


class _Words(BaseModel):
    words: Annotated[str, Field(max_length=300)]


def review_app(desk: Desk, token: str) -> Starlette:
    def page(_: _Nothing) -> Response:
        info, nonce = desk.queues().info, secrets.token_urlsafe()
        facts = {
            "normal": info.normal,
            "unjudged": [UNCERTAIN, NO_DRIVER],
            "labels": storage.join(desk.folder, LABELS_FILE).removeprefix(f"{Path.cwd()}/"),
            "around_s": AROUND_S,
            "longest_s": LONGEST_S,
            "limbs": [(joint, parent, Joint(joint).name.partition("_")[0]) for joint, parent in PARENTS.items()],
        }
        modules = {f"/page/{file.name}": f"/page/{file.name}?token={token}" for file in PAGE_FILES.glob("*.js")}
        templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True, undefined=StrictUndefined)
        text = templates.get_template("index.html").render(
            name=posixpath.basename(desk.folder), token=token, nonce=nonce, modules=modules, facts=facts
        )
        return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY.format(nonce=nonce)})

    def progress(_: _Nothing) -> dict[str, Any]:
        queues = desk.queues()
        return queues.progress(labelled_clips(desk.folder)) | {"choices": queues.ranked.choices}

    def listed(find: Callable[[], list[Moment]]) -> dict[str, Any]:
        desk.history()  # It renews `desk.moments`.
        moments = find()
        return {"items": desk.queues().items(moments), "total": None, "after": None}

    def worth(_: _Nothing) -> dict[str, Any]:
        return listed(lambda: desk.moments.worth_labelling(desk.queues().labelled(), WORTH_LABELLING))

    def like(asked: _OfMoment) -> dict[str, Any]:
        return listed(lambda: desk.moments.like(Moment(asked.video, asked.start_s, asked.end_s, ""), TILES))

    def clip(asked: _OfClip) -> Response:
        playable = desk.clip(asked.video, asked.start_s, asked.end_s)
        span = {"X-Span": json.dumps([playable.start_s, playable.end_s])}
        return Response(playable.content, media_type="video/mp4", headers=span)

    routes = [
        _route("/", _Nothing, page),
        _route("/api/progress", _Nothing, progress),
        _route("/api/events", Filters, lambda filters: desk.queues().events(filters)),
        _route("/api/decided", Filters, lambda filters: desk.queues().decided(filters.after)),
        _route("/api/worth", _Nothing, worth),
        _route("/api/like", _OfMoment, like),
        _route("/api/search", _Words, lambda asked: listed(lambda: desk.moments.described_by(asked.words, TILES))),
        _route("/api/timeline", _OfVideo, lambda asked: desk.queues().timeline(asked.video)),
        _route("/api/clip", _OfClip, clip),
        _route("/api/skeletons", _OfClip, lambda asked: skeletons(desk.history(), **asked.model_dump())),
        _route("/api/decide", Answer, desk.decide, "POST"),
        _route("/api/undo", Undoing, lambda undoing: desk.undo(undoing.ids), "POST"),
        Mount("/page", StaticFiles(directory=PAGE_FILES)),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((DdrayError, OSError, ValidationError), _refusal))


def _route[Asked: BaseModel](
    path: str, kind: type[Asked], answer: Callable[[Asked], Any], method: str = "GET"
) -> Route:
    async def endpoint(request: Request) -> Response:
        if method == "POST":
            asked = kind.model_validate_json(await request.body())
        else:
            asked = kind.model_validate({name: value for name, value in request.query_params.items() if value})
        result = await run_in_threadpool(answer, asked)
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(path, endpoint, methods=[method])


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        faults = (": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        return JSONResponse({"error": "; ".join(faults)}, 400)
    status = 410 if isinstance(error, FootageGoneError) else 422 if isinstance(error, InputError) else 503
    return JSONResponse({"error": without_credentials(str(error))}, status)
