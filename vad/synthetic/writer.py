"""Writes pictures to a video file."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np


def write_video(path: Path, pictures: Iterable[np.ndarray], fps: int) -> None:
    """Encode BGR pictures as a camera would: H.264, with a keyframe every two seconds."""
    options = {"preset": "veryfast", "g": str(2 * fps), "bf": "0", "sc_threshold": "0"}
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.part")  # Only a complete file gets the final name.
    with av.open(str(temporary), "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, options)
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode(None))
    temporary.replace(path)
