"""What one would write without vad, for speed.py: SigLIP on a frame each 2 s of 25 fps footage."""

import sys

import numpy as np

from vad.pipeline.ray_session import ray_session

EVERY_FRAMES = 50


def encode(batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    from vad.encoders.hub import Siglip
    from vad.stages.towers import towers

    tower = towers.of(Siglip(precision="float32"), "once for each worker")
    return {"vector": tower.encode([np.array(frame) for frame in batch["frame"]])}


if __name__ == "__main__":
    with ray_session():
        import ray.data

        # Its `fps` is a whole number. Both options save it time.
        frames = ray.data.read_videos(sys.argv[1], fps=1, resize=(224, 224))
        frames = frames.filter(lambda row: row["frame_index"] % EVERY_FRAMES == 0)
        print(len(frames.map_batches(encode, batch_size=None).take_all()), "frames")
