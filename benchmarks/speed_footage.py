"""A noisy night and an always busy view, as a camera would record them, made from any clip."""

import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
PIECE_S, SPELL_S, KEYFRAME_S = 12, 24, 2
ACTIVE_SHARE = 0.1
FIGURE_EVERY_S = 300
FIGURE_AT_S = 2 * KEYFRAME_S + 0.5  # In its piece. It is gone half a second before a keyframe.
CLOCK = (
    r"drawtext=text='%{pts\:gmtime\:1773525600}':x=h/40:y=h/40:fontsize=h/27:fontcolor=white"
    ":borderw=2"
)


@dataclass(frozen=True)
class Camera:
    name: str
    height: int
    codec: str  # FFmpeg's options. The bit rate is constant.


def _h264(rate: str) -> str:
    steady = f"-b:v {rate} -minrate {rate} -maxrate {rate} -bufsize {rate} -x264-params nal-hrd=cbr"
    return f"-c:v libx264 -preset superfast -sc_threshold 0 {steady}"


H264 = Camera("h264", 1080, _h264("4M"))
UHD = Camera("4k", 2160, _h264("12M"))
H265 = Camera(
    "h265",
    1080,
    "-c:v libx265 -preset ultrafast -b:v 3M -maxrate 3M -bufsize 3M "
    "-x265-params strict-cbr=1:open-gop=0:bframes=0:log-level=none",
)


class Studio:
    """Keeps what it has made, for the next run."""

    def __init__(self, clip: Path, work: Path, camera: Camera) -> None:
        self._clip, self._camera, self._folder = clip, camera, work / clip.stem / camera.name
        size = f"{camera.height * 16 // 9}:{camera.height}"
        self._dim = f"eq=brightness=-0.1:saturation=0.4,scale={size}:flags=bilinear,setsar=1"
        self._held = f"trim=end_frame=1,{self._dim},loop=-1:1,setpts=N/25/TB"

    def moment(self) -> Path:
        return self._film("moment", self._held, 1)

    def busy(self, minutes: int) -> Path:
        """The clip in a loop, at a pace that wanders, under noise that never repeats."""
        wandering = f"setpts='(T+6*sin(T/37))/TB',{self._dim},fps=25"
        return self._film(f"busy-{minutes}", wandering, 60 * minutes)

    def night(self, minutes: int) -> tuple[Path, list[float]]:
        """The clip's first picture under noise, with spells of the clip itself, each from another
        point and at another pace. Also the times at which a planted figure comes into view."""
        seconds = 60 * minutes
        spells = [self._spell(n) for n in range(round(seconds * ACTIVE_SHARE / SPELL_S))]
        figures = [self._figure(n) for n in range(-(-seconds // FIGURE_EVERY_S))]
        quiet = (seconds - SPELL_S * len(spells)) // PIECE_S - len(figures)
        pieces = [*spells, *figures, *[self._film("quiet", self._held, PIECE_S)] * quiet]
        random.Random(0).shuffle(pieces)
        if not (night := self._folder / f"night-{minutes}.mp4").exists():
            listing = self._folder / "pieces.txt"
            listing.write_text("".join(f"file {piece.name}\n" for piece in pieces))
            _write(night, "-f", "concat", "-i", listing, "-c", "copy")
        lengths = [SPELL_S if piece in spells else PIECE_S for piece in pieces]
        return night, sorted(sum(lengths[: pieces.index(f)]) + FIGURE_AT_S for f in figures)

    def _spell(self, number: int) -> Path:
        pace = random.Random(number).uniform(0.8, 1.2)
        moving = f"trim=start={number * 7 % 50},setpts=(PTS-STARTPTS)/{pace},{self._dim},fps=25"
        return self._film(f"spell{number}", moving, SPELL_S)

    def _figure(self, number: int) -> Path:
        """A tenth of the picture's height, half transparent, and dark or pale by turns."""
        rng, height = random.Random(number), self._camera.height // 10
        left, top, pace = rng.uniform(0.2, 0.7), rng.uniform(0.2, 0.85), rng.uniform(0.05, 0.25)
        colour = "white@0.25" if number % 2 else "black@0.5"
        walk = f"x='W*{left}+H*{pace}*(t-{FIGURE_AT_S})':y=H*{top}"
        planted = (
            f"{self._held}[view];color={colour}:{height // 3}x{height},format=yuva420p[figure];"
            f"[view][figure]overlay={walk}:enable='gte(t,{FIGURE_AT_S})*lt(t,{FIGURE_AT_S + 1})'"
        )
        return self._film(f"figure{number}", planted, PIECE_S)

    def _film(self, name: str, filters: str, seconds: int) -> Path:
        if not (target := self._folder / f"{name}.mp4").exists():
            noise = f"noise=c0s=14:c0f=t:all_seed={random.Random(name).randrange(2**30)}"
            coding = f"-t {seconds} -r 25 -an -pix_fmt yuv420p -g {25 * KEYFRAME_S} -bf 0"
            source = ["-stream_loop", "-1", "-i", self._clip, "-vf", f"{filters},{noise},{CLOCK}"]
            _write(target, *source, *coding.split(), *self._camera.codec.split())
        return target


def _write(target: Path, *options: str | Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".draft.mp4")
    subprocess.run([*FFMPEG, *options, draft], check=True)
    draft.replace(target)
