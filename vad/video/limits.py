"""The largest footage that is read. Each is well above what any camera records."""

from vad.errors import UnreadableVideo

MAX_DURATION_S = 31 * 86_400
MAX_PIXELS = 100_000_000
MAX_FPS = 1000
BURST_S = 10  # Timestamps may stand still for a while.


def check_picture_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(
            f"its picture is {width} by {height}, over the limit of 100 megapixels"
        )


def check_duration(time_s: float) -> None:
    if time_s > MAX_DURATION_S:
        raise UnreadableVideo(f"its timestamps span over {MAX_DURATION_S // 86_400} days")


def check_frame_rate(frames: int, within_s: float) -> None:
    """Raise UnreadableVideo if so many frames in so many seconds exceed `MAX_FPS`.

    Frames are counted because a header may state its time base instead of its frame rate.
    """
    if frames > MAX_FPS * (max(0.0, within_s) + BURST_S):
        raise UnreadableVideo(f"it has over {MAX_FPS:,} frames a second, which is the limit")
