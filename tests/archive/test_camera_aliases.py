"""A camera that is named after another follows it, whatever that one is called later."""

import pytest

from vad.archive.cameras_file import CamerasFile
from vad.errors import InputError

GATE = "clock_correction: -1m, zones: {door: {alert: always}}"


def parse(entries):
    return CamerasFile.parse(f"cameras: {{{entries}}}".encode(), "cameras.yaml")


def resolve(entries, found, former=None):
    """The distinct (name, correction in seconds, zone names) of the cameras, and the warnings."""
    settings, warnings = parse(entries).settings_for(found, former or {})
    return {
        (
            its.name,
            its.clock_correction and its.clock_correction.total_seconds(),
            *(zone.name for zone in its.zones or ()),
        )
        for its in settings.values()
    }, warnings


@pytest.mark.parametrize("is_alias_first", [False, True])
@pytest.mark.parametrize(
    ("aliases", "found"),
    [
        ("usb/gate: gate", ["gate", "usb/gate"]),
        ("'*/gate': gate", ["gate", "usb/gate", "nvr/gate"]),
        ("old/gate: usb/gate, usb/gate: gate", ["old/gate", "gate", "usb/gate"]),
        ("old/gate: usb/gate, usb/gate: gate", ["old/gate", "gate"]),
        ("usb/gate: gate", ["usb/gate"]),
        ("usb/gate: gate, nvr/gate: gate", ["usb/gate", "nvr/gate"]),
    ],
)
def test_an_alias_follows_a_rename_and_keeps_the_settings(aliases, found, is_alias_first):
    entries = [f"gate: {{name: Front Gate, {GATE}}}", aliases]
    text = ", ".join(reversed(entries) if is_alias_first else entries)
    assert resolve(text, found) == ({("Front Gate", -60, "door")}, [])


def test_an_alias_follows_a_name_that_a_parent_folder_lengthened():
    found = resolve(
        f"gate: {{{GATE}}}, usb/gate: gate", ["nvr/gate", "usb/gate"], {"gate": "nvr/gate"}
    )
    assert found == ({("nvr/gate", -60, "door")}, [])


def test_an_alias_keeps_its_own_settings_to_itself():
    text = f"usb/gate: {{name: gate, clock_correction: 5s}}, gate: {{name: Front, {GATE}}}"
    assert resolve(text, ["gate", "usb/gate"])[0] == {("Front", -60, "door"), ("Front", 5, "door")}


def test_the_suggested_alias_survives_a_second_rename():
    with pytest.raises(InputError, match=r'same as Front.*add "usb/gate": "gate" under'):
        parse(f"gate: {{name: Front, {GATE}}}").check_new_cameras(["usb/gate"], ["gate"], {})


@pytest.mark.parametrize(
    "names",
    [
        {"ch1": "ch2", "ch2": "ch1"},
        {"ch1": "ch2", "ch2": "ch3"},
        {"gate": "usb/gate", "usb/gate": "gate"},
        {"gate": "gate"},
    ],
)
def test_cameras_that_are_swapped_or_renumbered_stay_apart(names):
    text = ", ".join(f"{camera}: {name}" for camera, name in names.items())
    settings, _ = parse(text).settings_for(list(names), {})
    assert {camera: its.name for camera, its in settings.items()} == names


@pytest.mark.parametrize(
    ("entry", "warnings"),
    [
        ("nvr/gate: gate", 0),
        ("nvr/gate: Front", 0),
        ("'*/gate': gate", 0),
        ("depot/gate: {}", 0),
        ("nvr/gaet: gate", 1),
        ("nvr/gate: Back", 1),
        ("nvr/gate: {clock_correction: 5s}", 1),
    ],
)
def test_only_an_answer_about_another_mount_may_match_nothing(entry, warnings):
    assert len(resolve(f"gate: Front, {entry}", ["gate"])[1]) == warnings
