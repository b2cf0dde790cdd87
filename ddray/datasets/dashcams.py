"""What a video's path says about its vehicle, its lens and its start."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from ddray.settings import TIME_GROUPS


@dataclass(frozen=True, slots=True)
class FileName:
    started_at: datetime | None
    """On the camera's own clock, without a zone."""
    vehicle: str | None
    camera: str
    """Equal for the files of one lens in one vehicle, such as `van-7/*_*_I.mp4`."""
    chapter: tuple[str, int] | None
    """The number of a GoPro's recording, and this file's place in it, from 1."""
    faces_road: bool
    """Whether the name says that the lens looks outward. Only a hint: a rear lens may be mounted in the cabin."""


@dataclass(frozen=True)
class _Maker:
    stem: re.Pattern[str]
    """The groups `kind` and `quality` differ between files of one lens. A `time` is one that no plain name has."""
    outward: str
    """Matches the `lens` of those that look out of the vehicle."""


def _maker(stem: str, outward: str) -> _Maker:
    return _Maker(re.compile(stem, re.IGNORECASE), outward)


_MAKERS = {
    "Viofo": _maker(r"(?:\d{4}_\d{4}_\d{6}|\d{14})_\d*(?P<kind>[PE]?)(?P<lens>[FRIT])", "[FRT]"),
    "BlackVue": _maker(r"\d{8}_\d{6}_(?P<kind>[NEPMIOATBRXGDLYF])(?P<lens>[FRIO])(?P<quality>[LS]?)", "[FR]"),
    "Nextbase": _maker(r"(?P<time>\d{6}_\d{6})_\d{3,4}_(?P<lens>[FRB])(?P<quality>[HL])", "[FR]"),
    "70mai": _maker(r"(?P<kind>NO|EV|PA|LA)\d{8}-\d{6}(?:-\d+)?(?P<lens>[A-Z]?)", "[FBR]?"),
    "Tesla": _maker(
        r"(?P<time>\d{4}-\d\d-\d\d_\d\d-\d\d(?:-\d\d)?)-(?P<lens>front|back|\w+_(?:repeater|pillar))", ".+"
    ),
}
_GOPRO = re.compile(r"(?:GOPR|GP(?P<later>\d\d)|G[HX](?P<place>\d\d))(?P<recording>\d{4})", re.IGNORECASE)
_DATE = r"(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)"
_DATE_AND_TIME = re.compile(
    rf"(?<!\d){_DATE}(?:[-_. T]|_-_| - |--|__| at )?([0-2]\d)(?:(\d\d)(\d\d)|[-_.:h](\d\d)[-_.:m](\d\d))(?!\d)"
    r"(?!\s?[AP]M(?![a-z]))",
    re.IGNORECASE,
)
_LENS_NUMBER = r"(?:cam(?:era)?|ch(?:annel)?)[ _-]?\d{1,2}"
_NUMBER = re.compile(rf"((?<![a-z]){_LENS_NUMBER}(?!\d))|\d+", re.IGNORECASE)
"""The number of a lens, as in `cam2` or `CH01`, is captured: it tells cameras apart, and other numbers do not."""
_OUTWARD_WORDS = "front|forward|road|rear|back"
_OUTWARD = re.compile(rf"(?<![a-z])(?:{_OUTWARD_WORDS})(?![a-z])|(?:^|[\d_-])[FR]$", re.IGNORECASE)
_LENS_FOLDER = re.compile(rf"{_OUTWARD_WORDS}|interior|inside|inward|cabin|driver|[FRI]|{_LENS_NUMBER}", re.IGNORECASE)
_RECORDERS_FOLDER = re.compile(
    r"DCIM|\d{3}(?:GOPRO|MEDIA|VIDEO|EVENT)|BlackVue|TeslaCam|(?:Recent|Saved|Sentry)Clips|CarDV|"
    r"Movies?|Videos?|Record(?:ings?)?|Normal|RO|Events?|Emergency|EMR|Locked|Protected|Manual|Parking|Lapse",
    re.IGNORECASE,
)
_DATE_FOLDER = re.compile(
    rf"(?:\w+=)?(?:{_DATE}(?:[-_. T]*\d\d(?:[-_.:]?\d\d){{0,2}})?|20\d\d[-_.](?:0[1-9]|1[0-2]|W\d\d)|"
    r"[0-3]?\d[-_.][0-3]?\d[-_.]20\d\d)|(?:year|month|day|hour)=\d+"
)
_NESTED_DATE = re.compile(r"(?<![^/])(20\d\d)/(?:(?:0[1-9]|1[0-2])(?:/[0-3]\d)?(?![^/])|(?=\1\D?\d\d))")
"""As in `2024/03/01`. A folder `2024` alone may be a vehicle's number."""
_ROOT = re.compile(r"\w+:/+|/+|(?:\.\./)+|~/")


def read_name(video: str, pattern: re.Pattern[str] | None = None) -> FileName:
    """Read a path as the input lists it. Whatever `pattern` finds in it wins over the makers' conventions."""
    video = video.replace("\\", "/")
    folder, name = posixpath.split(video)
    kept, vehicle = _read_folder(folder)
    own = _read_file_name(name)
    match = pattern and pattern.search(video)
    found = {group: text for group, text in match.groupdict().items() if text} if match else {}

    lens = found.get("lens")
    vehicle = found.get("vehicle", vehicle)
    if "vehicle" in found and (lens or vehicle not in kept.split("/")):
        kept = found["vehicle"] if lens else posixpath.join(found["vehicle"], kept.lstrip("/"))
    started_at = _moment([found.get(group, "") for group in TIME_GROUPS]) if "year" in found else own.started_at
    named_outward = own.faces_road or bool(_OUTWARD.fullmatch(posixpath.basename(kept)))
    faces_road = bool(_OUTWARD.search(lens)) if lens else named_outward
    return FileName(started_at, vehicle, posixpath.join(kept, lens or own.camera), own.chapter, faces_road)


def full_size_original(path: str) -> str | None:
    """Return the path of the video of which Nextbase wrote this small copy, for showing on a phone."""
    stem, extension = posixpath.splitext(path)
    is_copy = stem.endswith("L") and _MAKERS["Nextbase"].stem.fullmatch(posixpath.basename(stem))
    return f"{stem[:-1]}H{extension}" if is_copy else None


def _read_file_name(name: str) -> FileName:
    stem, extension = posixpath.splitext(name)
    if gopro := _GOPRO.fullmatch(stem):
        place = int(gopro["place"] or int(gopro["later"] or 0) + 1)
        return FileName(None, None, f"G*{extension}", (gopro["recording"], place), False)
    for maker in _MAKERS.values():
        if match := maker.stem.fullmatch(stem):
            time = match.groupdict().get("time")
            started_at = _time_of_digits(re.sub(r"\D", "", time), time[6] == "_") if time else _plain_time(stem)
            faces_road = bool(re.fullmatch(maker.outward, match["lens"], re.IGNORECASE))
            return FileName(started_at, None, _masked(_without_kind(match)) + extension, None, faces_road)
    return FileName(_plain_time(stem), None, _masked(stem) + extension, None, bool(_OUTWARD.search(stem)))


def _without_kind(match: re.Match[str]) -> str:
    """Put a digit in place of the letters that differ between files of one lens, so that they are masked too."""
    stem = match.string
    for group in ("quality", "kind"):
        if group in match.re.groupindex:
            stem = f"{stem[: match.start(group)]}0{stem[match.end(group) :]}"
    return stem


def _masked(stem: str) -> str:
    return _NUMBER.sub(lambda number: number[1] or "*", stem)


def _plain_time(stem: str) -> datetime | None:
    match = _DATE_AND_TIME.search(stem)
    return match and _moment([part for part in match.groups() if part])


def _time_of_digits(digits: str, has_short_year: bool) -> datetime | None:
    start = 2 if has_short_year else 4
    return _moment([digits[:start], *(digits[at : at + 2] for at in range(start, start + 10, 2))])


def _moment(parts: Sequence[str]) -> datetime | None:
    """Return None for an impossible date, and for one from before 2000, which is a clock that was never set."""
    try:
        year, month, day, hour, minute = map(int, parts[:5])
        moment = datetime(year + 2000 * (year < 100), month, day, hour, minute, int(parts[5] or 0))
    except ValueError, OverflowError:
        return None
    return moment if 2000 <= moment.year < 2100 else None


@lru_cache(maxsize=4096)
def _read_folder(folder: str) -> tuple[str, str | None]:
    """Return the folder without its dates and its recorder's folders, and the vehicle that it names."""
    root = match[0] if (match := _ROOT.match(folder)) else ""
    kept = list(_lasting_folders(folder.removeprefix(root)))
    vehicles = [name for name in kept if not _LENS_FOLDER.fullmatch(name)]
    return root + "/".join(kept), vehicles[-1 if root else 0] if vehicles else None


def _lasting_folders(folder: str) -> Iterator[str]:
    for name in _NESTED_DATE.sub("", folder).split("/"):
        if name not in ("", ".", "..") and not (_RECORDERS_FOLDER.fullmatch(name) or _DATE_FOLDER.fullmatch(name)):
            yield name
