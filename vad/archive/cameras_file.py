"""Parses the cameras file, in which a user gives names, clocks and zones to cameras."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from vad.archive.camera_names import base_name, normalise_name
from vad.archive.camera_settings import (
    FIRST_FILE,
    CameraSettings,
    FormerNames,
    SettingsResolver,
)
from vad.archive.patterns import PathPattern
from vad.archive.time_zones import zone_named
from vad.archive.typed_times import parse_date_and_time, parse_length
from vad.archive.weekly_hours import Hours
from vad.archive.zones import (
    MOST_ZONES,
    WHOLE_PICTURE,
    Zone,
    parse_dwell,
    parse_line,
    parse_objects,
    parse_polygon,
    parse_use,
)
from vad.errors import InputError
from vad.yaml_file import parse_mapping

T = TypeVar("T")


@dataclass(frozen=True)
class CamerasFile:
    patterns: list[PathPattern] = field(default_factory=list)
    cameras: dict[str, CameraSettings] = field(default_factory=dict)  # By the entry's key.
    # The zones that were drawn in the review page. They override those in `cameras`.
    drawn: dict[str, CameraSettings] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: bytes, origin: object) -> "CamerasFile":
        """Parse and check the file's text. `origin` names the file in an InputError."""
        try:
            top = _keyed(parse_mapping(data, origin, as_text=True), ["pattern", "cameras"], "")
            if not top:
                raise ValueError("it is empty; to clear the store's, write `cameras: {}`")
            patterns = [_value(PathPattern.parse, t, "pattern") for t in _list(top.get("pattern"))]
            entries = _mapping(top.get("cameras") or {}, "cameras: ")
            cameras = {key: _settings(key, entry) for key, entry in entries.items()}
            return cls(patterns, cameras)
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from error

    @property
    def needs_objects(self) -> bool:
        """Whether any entry has a zone whose rule needs objects."""
        entries = [*self.cameras.values(), *self.drawn.values()]
        return any(zone.needs_objects for entry in entries for zone in entry.zones or ())

    def settings_for(
        self, found: Collection[str], former: FormerNames
    ) -> tuple[dict[str, CameraSettings], list[str]]:
        """Return each found camera's settings, and a warning for each entry that matches none."""
        resolver = self._resolver(found, former)
        return resolver.settings(), resolver.warnings()

    def check_new_cameras(
        self, new: Collection[str], known: Collection[str], former: FormerNames
    ) -> None:
        """Raise InputError if the entry of a known camera may be meant for a new one too."""
        before, after = self._resolver(known, former), self._resolver([*known, *new], former)
        namesakes, pairs = defaultdict(list), []
        for camera in known:
            namesakes[base_name(camera)].append(camera)
        for camera in sorted(new):
            for other in namesakes[base_name(camera)]:
                names = [other, *(name for name, now in former.items() if name and now == other)]
                own, theirs = after.matched[camera].keys(), after.matched[other].keys()
                if before.matched[other].keys() - theirs and theirs <= own:
                    raise InputError(
                        f"cameras file: the entry of {other} could now mean the new camera "
                        f"{camera} too; give its whole name, {other}"
                    )
                is_nested = any(n.endswith(f"/{camera}") or camera.endswith(f"/{n}") for n in names)
                if is_nested and own < theirs:
                    # An alias of the name in the paths survives any later change of `name`.
                    # If the other is already named after the new one, that would be a loop.
                    pairs.append((camera, camera if after.final_name(other) == camera else other))
                    break
        if pairs:
            camera, other = pairs[0]
            quoted = partial(json.dumps, ensure_ascii=False)
            aliases = " and ".join(f"{quoted(new)}: {quoted(old)}" for new, old in pairs)
            raise InputError(
                f"is the new camera {camera} the same as {after.final_name(other)}, which has "
                f"settings of its own? If so, add {aliases} under `cameras` in the cameras file; "
                f"if not, add {quoted(camera)}: {{}}. Then scan again with --cameras FILE"
            )

    def _resolver(self, found: Collection[str], former: FormerNames) -> SettingsResolver:
        return SettingsResolver(self.cameras, self.drawn, found, former)


def _settings(camera: str, entry: Any) -> CameraSettings:
    """Parse one camera's entry. A bare string is short for `name: STRING`."""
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
            normalise_name(file): _value(_start, text, f"{where}start")
            for file, text in starts.items()
        }
    if zones := _mapping(given.get("zones") or {}, f"{where}zones: "):
        if len(zones) > MOST_ZONES:
            raise ValueError(f"{where}zones: over {MOST_ZONES} of them")
        values["zones"] = tuple(_zone(n, zone, f"{where}zones: {n}: ") for n, zone in zones.items())
    return CameraSettings(**values)


def _zone(name: str, entry: Any, where: str) -> Zone:
    given = _keyed(entry, ["polygon", "line", "use", "alert", "objects", "dwell"], where)
    use = _value(parse_use, given["use"], f"{where}use") if given.get("use") else None
    alert = tuple(_value(Hours.parse, text, f"{where}alert") for text in _list(given.get("alert")))
    objects = _objects(given["objects"], f"{where}objects") if "objects" in given else ()
    if "line" in given:
        if unfit := [key for key in ("polygon", "use", "dwell") if key in given]:
            raise ValueError(f"{where}a line takes only `alert` and `objects`; drop `{unfit[0]}`")
        line = _shape(parse_line, given["line"], f"{where}line")
        return Zone(name, (), None, alert, objects, line=line)
    dwell_s = (
        _value(parse_dwell, given["dwell"] or "", f"{where}dwell") if "dwell" in given else 0.0
    )
    if (objects or dwell_s) and not alert:
        alert = (Hours.parse("always"),)
    if not use and not alert:
        raise ValueError(f"{where}does nothing; add `use: watch`, `use: ignore` or `alert: HOURS`")
    if use == "ignore" and alert:
        key = next(key for key in ("alert", "objects", "dwell") if given.get(key))
        raise ValueError(f"{where}an ignored zone can give no alert; drop `use` or `{key}`")
    polygon = WHOLE_PICTURE
    if "polygon" in given or use:
        polygon = _shape(parse_polygon, given.get("polygon"), f"{where}polygon")
    return Zone(name, polygon, use, alert, objects, dwell_s)


def _objects(given: Any, where: str) -> tuple[str, ...]:
    texts = _list(given)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{where}: should list what to look for, as in [person, vehicle]")
    return _value(lambda text: parse_objects([text]), ", ".join(texts), where)


def _shape(parse: Callable[[Any], T], given: Any, where: str) -> T:
    """Parse a list of points. `where` starts any error's message."""
    try:
        return parse(given or "")
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error


def _list(given: Any) -> list[Any]:
    """Return the items of a key that may hold a list, one item or nothing."""
    if not given:
        return []
    return given if isinstance(given, list) else [given]


def _start(text: str) -> datetime:
    if not isinstance(moment := parse_date_and_time(text), datetime):
        raise ValueError(f"{text!r} needs a time of day too")
    return moment


def _value(parse: Callable[[str], T], text: Any, where: str) -> T:
    """Parse one scalar. `where` is its place in the file, which starts any error's message."""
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
    """Return a mapping with its keys spelt as in `known`, ignoring case, spaces and dashes."""
    spellings = {name.replace("_", ""): name for name in known}
    keyed = {}
    for key, value in _mapping(tree, where).items():
        if not (name := spellings.get(re.sub(r"[\s_-]", "", key.lower()))):
            raise ValueError(f"{where}{key}: no such key; the keys here are {', '.join(known)}")
        if name in keyed:
            raise ValueError(f"{where}{name} is given twice")
        keyed[name] = None if value in ("~", "null") else value
    return keyed
