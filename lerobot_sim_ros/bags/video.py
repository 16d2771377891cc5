"""An episode as an MP4, its cameras side by side. Frames are encoded as they come."""

import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..errors import UsageError
from ..files import publish
from ..records import Description, EpisodeKey, Observation


def video_path(folder: Path, key: EpisodeKey) -> Path:
    """lerobot-eval's layout. A suite's name is data, and must not lead out of the folder."""
    task = re.sub(r"[^\w-]", "_", f"{key.suite}_{key.task_id}")
    latency = f"_{key.latency_ms:g}ms" if key.latency_ms else ""
    return folder / task / f"eval_episode_{key.episode_index}{latency}.mp4"


class VideoWriter:
    def __init__(self, path: Path, description: Description) -> None:
        self._cameras = description.cameras
        if not self._cameras:
            raise UsageError(
                f"{description.benchmark} has no camera under these settings, so there is nothing to film."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self._draft = path, path.with_name(f".draft-{path.name}")
        height = max(camera.shape[0] for camera in self._cameras)
        width = sum(camera.shape[1] for camera in self._cameras)
        self._canvas = np.zeros((height + height % 2, width + width % 2, 3), np.uint8)  # H.264 needs even sides
        self._container = av.open(str(self._draft), "w", options={"movflags": "faststart"})
        self._stream = self._container.add_stream("h264", Fraction(description.fps).limit_denominator(1000))
        self._stream.height, self._stream.width = self._canvas.shape[:2]
        self._stream.pix_fmt = "yuv420p"

    def add(self, observation: Observation) -> None:
        left = 0
        for camera in self._cameras:
            height, width, _ = camera.shape
            self._canvas[:height, left : left + width] = observation.frame.images[camera.name]
            left += width
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(self._canvas, format="rgb24")))

    def save(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
        publish(self._draft, self.path)

    def abandon(self) -> None:
        self._container.close()
        self._draft.unlink(missing_ok=True)
