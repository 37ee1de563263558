from datetime import UTC, datetime

import numpy as np
import pytest

from vad.archive.cameras_file import CamerasFile
from vad.archive.placement import Place
from vad.archive.weekly_hours import Hours
from vad.archive.zones import OBJECT_WORDS
from vad.errors import InputError
from vad.events.zone_masks import ZoneMasks
from vad.motion.grid import Motion
from vad.objects.labels import LABELS

LEFT = "[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]"


def zones(text, everywhere="{}"):
    file = f'cameras: {{"*": {{zones: {everywhere}}}, yard: {{zones: {{door: {text}}}}}}}'
    settings, _ = CamerasFile.parse(file.encode(), "cameras.yaml").settings_for(["yard"], {})
    return settings["yard"].zones


@pytest.mark.parametrize(
    "polygon",
    [
        '"0,0 0.5,0 0.5,1 0,1"',
        '"(0, 0); (.5, 0); (.5, 1); (0, 1)"',
        "[[0, 0], [50%, 100 %]]",
        "[0, 0, 0.5, 1]",
    ],
)
def test_a_polygon_as_people_type_it(polygon):
    assert zones(f"{{Polygon: {polygon}, USE: Watch}}") == zones(f"{{polygon: {LEFT}, use: watch}}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{polygon: [[0, 0], [640, 360]], use: watch}", "not pixels"),
        ("{polygon: [[0, 0], [0,5, 1], [1, 1]], use: watch}", "each x then y"),
        ("{polygon: [[0, 0], [0.5, 0.5], [1, 1]], use: watch}", "encloses nothing"),
        ("{polygon: [[0, 0], [a, 1]], use: watch}", "only numbers"),
        ("{use: ignore}", "polygon: needs 2 to 500 corners"),
        (f"{{polygon: {LEFT}}}", "does nothing"),
        (f"{{polygon: {LEFT}, use: skip}}", "watch or ignore"),
        (f"{{polygon: {LEFT}, use: ignore, alert: always}}", "can give no alert"),
        ("{alert: 22:00}", "not understood"),
        ("{alert: 22:00-25:00}", "not understood"),
        ("{alert: s 22:00-06:00}", "not understood"),
        ("{hours: always}", "no such key"),
        ("{objects: [persn]}", "objects: no object named 'persn'; did you mean 'person'"),
        ("{objects: ghost}", "the objects are person, vehicle, animal, item, unknown"),
        ("{objects: []}", "objects: should list what to look for"),
        ("{objects: {person: 1}}", "objects: should list what to look for"),
        (f"{{polygon: {LEFT}, use: ignore, objects: cars}}", "drop `use` or `objects`"),
        ("{dwell: long}", "dwell: should be a length of time"),
        ("{dwell: }", "dwell: should be a length of time"),
        ("{dwell: -5s}", "dwell: should be longer than 0 s"),
        ("{line: [[0.5, 0.1]]}", "line: needs exactly 2 points"),
        ("{line: [[0.5, 0.1], [0.5, 0.1]]}", "line: has both ends in one place"),
        ("{line: [[320, 0], [320, 240]]}", "not pixels"),
        ("{line: [[0, 0], [1, 1]], dwell: 5s}", "a line takes only .* drop `dwell`"),
    ],
)
def test_a_wrong_zone_is_refused_with_its_place_and_cause(text, cause):
    with pytest.raises(InputError, match=f"cameras.yaml: cameras: yard: zones: door: .*{cause}"):
        zones(text)


def test_object_rules_as_people_type_them():
    wanted = zones("{objects: [person, vehicle], dwell: 120s, alert: always}")
    for objects in ("[People, Cars]", '"vehicle, person"', "Humans and trucks"):
        for dwell in ("2 min", "120", "0:02:00"):
            assert zones(f"{{Objects: {objects}, dwell: {dwell}}}") == wanted
    assert tuple(OBJECT_WORDS) == LABELS


def test_only_a_zone_with_an_object_rule_gets_a_new_key():
    def key(text):
        return Place("yard", "yard", zones=zones(text)).zones_key

    assert key("{alert: always}") == "cd3ce0e3"  # As stores of format 1 have it.
    rules = ["alert: always", "objects: cars", "objects: people", "dwell: 5s", "dwell: 6s"]
    rules += ["line: [[0, 0], [1, 1]]", "line: [[0, 0], [1, 0.5]]"]
    assert len({key(f"{{{rule}}}") for rule in rules}) == len(rules)


@pytest.mark.parametrize(
    "text", ["{line: [[0, 0], [1, 1]], alert: always}", f"{{polygon: {LEFT}, objects: person}}"]
)
def test_an_object_rule_masks_no_motion_and_gives_no_motion_alert(text):
    masks, motion = ZoneMasks(zones(text)), Motion(np.zeros(1, int), *np.ones((5, 1, 9, 16)))
    assert masks.region_mask(motion, {0: (0.9, 0, 1, 0.1)}).all() and not masks.has_alerts


def test_a_cameras_zones_add_to_a_wildcards():
    assert [zone.name for zone in zones("{alert: always}", "{all: {alert: sun}}")] == [
        "all",
        "door",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "from 22:00 to 06:00",
        "10pm - 6 a.m.",
        "22.00\u20136.00",
        "2200-0600",
        "22-6",
        "Daily 22h00-06h00",
        "mon-sun 22:00:00 until 6:00",
    ],
)
def test_hours_as_people_type_them(text):
    assert Hours.parse(text).spans == Hours.parse("22:00-06:00").spans


@pytest.mark.parametrize(
    ("hours", "moment", "holds"),
    [
        ("22:00-06:00", "2026-03-16 05:59", True),
        ("22:00-06:00", "2026-03-16 06:00", False),
        ("22:00-06:00", "2026-03-16 22:00", True),
        ("Mon-Fri 18:00-08:00", "2026-03-14 07:00", True),  # Friday's night.
        ("Mon-Fri 18:00-08:00", "2026-03-16 07:00", False),
        ("[weekends, 20:00-midnight]", "2026-03-15 12:00", True),
        ("[weekends, 20:00-midnight]", "2026-03-16 00:00", False),
        ("always", None, True),
        ("22:00-06:00", None, False),
    ],
)
def test_an_alert_holds_in_its_hours(hours, moment, holds):
    local_s = moment and datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()
    alert = ZoneMasks(zones(f"{{alert: {hours}}}")).alert(
        np.ones((9, 16), bool), (0, 0, 1, 1), local_s
    )
    assert bool(alert) == holds
