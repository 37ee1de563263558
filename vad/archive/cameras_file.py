"""The cameras file: what the user knows and the paths do not say."""

import difflib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from vad.archive.patterns import PathPattern
from vad.archive.time_zones import zone_named
from vad.archive.typed_times import parse_date_and_time, parse_length
from vad.archive.weekly_hours import Hours
from vad.archive.zones import MOST_ZONES, WHOLE_PICTURE, Zone, parse_polygon, parse_use
from vad.errors import InputError
from vad.yaml_file import parse_mapping

T = TypeVar("T")
FIRST_FILE = ""


@dataclass(frozen=True)
class CameraSettings:
    name: str | None = None
    timezone: ZoneInfo | None = None
    clock_correction: timedelta | None = None
    start: dict[str, datetime] | None = None  # By file, or under FIRST_FILE.
    zones: tuple[Zone, ...] | None = None


@dataclass(frozen=True)
class CamerasFile:
    patterns: list[PathPattern] = field(default_factory=list)
    cameras: dict[str, CameraSettings] = field(default_factory=dict)
    drawn: dict[str, CameraSettings] = field(default_factory=dict)  # From another file; these win.

    @classmethod
    def parse(cls, data: bytes, origin: object) -> "CamerasFile":
        try:
            top = _keyed(parse_mapping(data, origin, as_text=True), ["pattern", "cameras"], "")
            if not top:
                raise ValueError("it is empty; to clear the store's, write `cameras: {}`")
            texts = top.get("pattern") or []
            patterns = [
                _value(PathPattern.parse, text, "pattern")
                for text in (texts if isinstance(texts, list) else [texts])
            ]
            entries = _mapping(top.get("cameras") or {}, "cameras: ")
            return cls(patterns, {key: _settings(key, entry) for key, entry in entries.items()})
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from error

    def settings_for(
        self, found: Collection[str], former: Mapping[str | None, str]
    ) -> tuple[dict[str, CameraSettings], list[str]]:
        """Each camera's settings, and a complaint about each entry that fits no camera."""
        entries, complaints = self._entries_for(found, former)
        settings = {camera: _combined(its.values()) for camera, its in entries.items()}
        merged = defaultdict(list)
        for camera in found:
            merged[settings[camera].name or camera].append(camera)
        for name, cameras in merged.items():
            for camera in cameras:
                # One that turns up under another folder is set up as it was there before.
                twins = [c for c in cameras if c == name or _last_part(c) == _last_part(camera)]
                first = min(twins, key=lambda c: (c != name, max(entries[c], default=0)))
                own, theirs = entries[camera], entries[first]
                shared = [entry for number, entry in own.items() if number in theirs]
                lent = [replace(e, start=None) for number, e in theirs.items() if number not in own]
                rest = [entry for number, entry in own.items() if number not in theirs]
                settings[camera] = _combined([*shared, *lent, *rest])
        return settings, complaints

    def check_new_cameras(
        self, new: Collection[str], known: Collection[str], former: Mapping[str | None, str]
    ) -> None:
        """Raise InputError if a new camera may be meant by a known one's entry."""
        before = self._entries_for(known, former)[0]
        after = self._entries_for([*known, *new], former)[0]
        namesakes, pairs = defaultdict(list), []
        for camera in known:
            namesakes[_last_part(camera)].append(camera)
        for camera in sorted(new):
            for other in namesakes[_last_part(camera)]:
                names = [other, *(name for name, now in former.items() if name and now == other)]
                own, theirs = after[camera].keys(), after[other].keys()
                if before[other].keys() - theirs and theirs <= own:
                    raise InputError(
                        f"cameras file: the entry of {other} could now mean the new camera "
                        f"{camera} too; give its whole name, {other}"
                    )
                is_twin = any(n.endswith(f"/{camera}") or camera.endswith(f"/{n}") for n in names)
                if is_twin and own < theirs:
                    pairs.append((camera, _combined(after[other].values()).name or other))
                    break
        if pairs:
            camera, other = pairs[0]
            quoted = partial(json.dumps, ensure_ascii=False)
            same = " and ".join(f"{quoted(new)}: {quoted(old)}" for new, old in pairs)
            raise InputError(
                f"is the new camera {camera} the same as {other}, which has settings of its own? "
                f"If so, add {same} under `cameras` in the cameras file; if not, add "
                f"{quoted(camera)}: {{}}. Then scan again with --cameras FILE"
            )

    def _entries_for(
        self, found: Collection[str], former: Mapping[str | None, str]
    ) -> tuple[dict[str, dict[int, CameraSettings]], list[str]]:
        """Each camera's entries, numbered in the order in which they apply, and the complaints."""
        fitting: dict[str, dict[int, CameraSettings]] = {camera: {} for camera in found}
        complaints = []
        # Wildcards go first, so that a camera's own entry overrides them.
        entries = sorted(self.cameras.items(), key=lambda item: "*" not in item[0])
        for number, (key, entry) in enumerate([*entries, *self.drawn.items()]):
            name = key if key in fitting else former.get(key, key)
            if number >= len(entries) and name not in fitting:
                continue  # The page names a camera in full.
            try:
                for camera in cameras_called(name, fitting):
                    fitting[camera][number] = entry
            except ValueError as error:
                complaints.append(str(error))
        return fitting, complaints


def _combined(entries: Iterable[CameraSettings]) -> CameraSettings:
    """The settings of the later entries over those of the earlier. Zones add up."""
    settings = CameraSettings()
    for entry in entries:
        given = {name: value for name, value in vars(entry).items() if value is not None}
        zones = (*(settings.zones or ()), *(entry.zones or ()))
        given["zones"] = tuple({zone.name: zone for zone in zones}.values()) or None
        settings = replace(settings, **given)
    return settings


def _last_part(camera: str) -> str:
    return camera.rpartition("/")[2]


def cameras_called(name: str, known: Collection[str]) -> list[str]:
    """A camera by its name in any case or by the end of it; or several, by a wildcard."""
    if name in known:
        return [name]
    wanted = plain_name(name)
    plain = {camera: plain_name(camera) for camera in known}
    if matches := [camera for camera in known if plain[camera] == wanted]:
        return matches
    if "*" in name and (matches := [c for c in known if fnmatchcase(plain[c], wanted)]):
        return matches
    matches = sorted(camera for camera in known if plain[camera].endswith(f"/{wanted}"))
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be {' or '.join(matches[:5])}; give the whole name")
    if not matches:
        close = difflib.get_close_matches(name, known, n=1)
        listed = ", ".join(sorted(known)[:20]) or "none"
        hint = f"did you mean {close[0]!r}?" if close else f"the cameras are {listed}"
        raise ValueError(f"no camera named {name!r}; {hint}")
    return matches


def plain_name(name: str) -> str:
    """macOS stores an accent apart from its letter, and Windows users type backslashes."""
    return unicodedata.normalize("NFKC", name).replace("\\", "/").strip().strip("/").casefold()


def _settings(camera: str, entry: Any) -> CameraSettings:
    where = f"cameras: {camera}: "
    entry = {"name": entry} if isinstance(entry, str) else entry
    given = _keyed(entry, [each.name for each in fields(CameraSettings)], where)
    parsers: dict[str, Callable[[str], Any]] = {
        "name": lambda text: " ".join(text.split()),
        "timezone": zone_named,
        "clock_correction": parse_length,
    }
    values = {
        key: _value(parse, given[key], f"{where}{key}")
        for key, parse in parsers.items()
        if given.get(key)
    }
    if starts := given.get("start"):
        starts = starts if isinstance(starts, dict) else {FIRST_FILE: starts}
        values["start"] = {
            plain_name(file): _value(_start, text, f"{where}start") for file, text in starts.items()
        }
    if zones := _mapping(given.get("zones") or {}, f"{where}zones: "):
        if len(zones) > MOST_ZONES:
            raise ValueError(f"{where}zones: over {MOST_ZONES} of them")
        values["zones"] = tuple(_zone(n, zone, f"{where}zones: {n}: ") for n, zone in zones.items())
    return CameraSettings(**values)


def _zone(name: str, entry: Any, where: str) -> Zone:
    given = _keyed(entry, ["polygon", "use", "alert"], where)
    use = _value(parse_use, given["use"], f"{where}use") if given.get("use") else None
    texts = given.get("alert") or []
    texts = texts if isinstance(texts, list) else [texts]
    alert = tuple(_value(Hours.parse, text, f"{where}alert") for text in texts)
    if not use and not alert:
        raise ValueError(f"{where}does nothing; add `use: watch`, `use: ignore` or `alert: HOURS`")
    if use == "ignore" and alert:
        raise ValueError(f"{where}an ignored zone can give no alert; drop `use` or `alert`")
    if "polygon" not in given and not use:
        return Zone(name, WHOLE_PICTURE, use, alert)
    try:
        return Zone(name, parse_polygon(given.get("polygon") or ""), use, alert)
    except ValueError as error:
        raise ValueError(f"{where}polygon: {error}") from error


def _start(text: str) -> datetime:
    if not isinstance(moment := parse_date_and_time(text), datetime):
        raise ValueError(f"{text!r} needs a time of day too")
    return moment


def _value(parse: Callable[[str], T], text: Any, where: str) -> T:
    if not isinstance(text, str):
        raise ValueError(f"{where}: should be one line of text; put it in quotes")
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error


def _mapping(tree: Any, where: str) -> dict[str, Any]:
    if not isinstance(tree, dict):
        raise ValueError(f"{where}should be followed by indented `key: value` lines")
    return tree


def _keyed(tree: Any, known: list[str], where: str) -> dict[str, Any]:
    """Keys may be in any case, with spaces or dashes between their words."""
    spellings = {name.replace("_", ""): name for name in known}
    keyed = {}
    for key, value in _mapping(tree, where).items():
        if not (name := spellings.get(re.sub(r"[\s_-]", "", key.lower()))):
            raise ValueError(f"{where}{key}: no such key; the keys here are {', '.join(known)}")
        if name in keyed:
            raise ValueError(f"{where}{name} is given twice")
        keyed[name] = None if value in ("~", "null") else value
    return keyed
