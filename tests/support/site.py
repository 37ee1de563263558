"""A small site with all that a reviewer meets. Any movement in it is an event."""

import vad
from tests.support.scenes import crossing, encode, save, with_beep

HOSTILE = "=1+1 <img src=x onerror=alert(1)> 'o\""
H265 = {"x265-params": "log-level=0:keyint=20:scenecut=0", "preset": "ultrafast"}
SETTINGS = {"events.merge_gap_s": 5}


def make_site(folder):
    """The gate, in H.265 with sound, sees the box at 22:00:10, across two files at 22:00:38, and
    at 22:03:05 after a gap and an unreadable file. The yard sees it low down at 22:00:20."""

    def gate(duration_s, events):
        beep = with_beep("pcm_alaw", 11, duration_s)
        return encode(crossing(duration_s, events), "mov", "libx265", H265, prepare=beep)

    save(folder / "gate/20260314_220000.mov", gate(40, [(10, 14), (38, 42)]))
    save(folder / "gate/20260314_220040.mov", gate(20, [(-2, 2)]))
    save(folder / "gate/20260314_220200.mov", b"The export was cancelled.\n" * 30)
    save(folder / "gate/20260314_220300.mov", gate(20, [(5, 9)]))
    save(folder / "yard/20260314_220000.mp4", encode(crossing(60, [(20, 24)], seed=1, lane=0.7)))
    save(folder / "attic/=it's <b>.mp4", encode(crossing(20, [(8, 12)], seed=2)))
    name = HOSTILE.replace("'", "''")
    cameras = f"cameras:\n  yard: '{name}'\n  '*':\n    zones: {{all: {{alert: always}}}}\n"
    save(folder.parent / "cameras.yaml", cameras.encode())
    return folder


def scan_site(site, store, recipe, source=None):
    cameras = site.parent / "cameras.yaml"
    options = {"recipe": recipe, "settings": SETTINGS, "cameras_file": cameras, "timezone": "UTC"}
    return vad.scan(source or site, store, **options)
