"""An episode as an MP4, its cameras side by side. Frames are encoded as they come."""

import re
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..core.episode.description import Description
from ..core.episode.records import Episode, EpisodeKey, Observation
from ..core.errors import UsageError
from ..core.system.files import file_name, numbered, publish


def video_path(folder: Path, key: EpisodeKey) -> Path:
    """lerobot-eval's layout. A suite's name is data, and must not lead out of the folder."""
    task = re.sub(r"[^\w-]", "_", f"{key.suite}_{key.task_id}")
    latency = f"{key.latency_ms:g}ms" if key.latency_ms else ""
    cell = map(file_name, (key.agent, key.condition, key.inference))
    parts = (f"eval_episode_{key.episode_index}", *cell, latency)
    return folder / task / f"{'_'.join(filter(None, parts))}.mp4"


def place_for_video(folder: Path, episode: Episode) -> Path:
    """Where this very episode's video lies, or else the first of its names that is free."""
    names = numbered(video_path(folder, episode.key))
    return next(path for path in names if not path.exists() or filmed_episode_id(path) == episode.episode_id)


def filmed_episode_id(path: Path) -> str:
    """Empty for a video that is not ours, or from format 1."""
    with suppress(av.FFmpegError), path.open("rb") as file, av.open(file, format="mp4") as video:
        return str(video.metadata.get("episode_id", ""))
    return ""


class VideoWriter:
    """H.264 at the sim's fps. The file appears only on `save`."""

    def __init__(self, path: Path, description: Description, episode_id: str) -> None:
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
        self._container.metadata["episode_id"] = episode_id
        self._stream = self._container.add_stream("h264", Fraction(description.fps).limit_denominator(1000))
        self._stream.height, self._stream.width = self._canvas.shape[:2]
        self._stream.pix_fmt = "yuv420p"

    def add(self, observation: Observation) -> None:
        """One frame: the observation's images, which it must have."""
        left = 0
        for camera in self._cameras:
            height, width, _ = camera.shape
            self._canvas[:height, left : left + width] = observation.time_step.images[camera.name]
            left += width
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(self._canvas, format="rgb24")))

    def save(self) -> None:
        """Finish the file and move it into place."""
        self._container.mux(self._stream.encode())
        self._container.close()
        publish(self._draft, self.path)

    def abandon(self) -> None:
        """Throw the frames away."""
        self._container.close()
        self._draft.unlink(missing_ok=True)
