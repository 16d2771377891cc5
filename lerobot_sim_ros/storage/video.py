"""Writes an episode as an MP4 video with its cameras side by side. Frames are encoded as they arrive."""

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
    """Return the path of an episode's video under `folder`, following lerobot-eval's layout.

    The suite name is sanitised, so that it cannot lead outside the folder.
    """
    task = re.sub(r"[^\w-]", "_", f"{key.suite}_{key.task_id}")
    latency = f"{key.latency_ms:g}ms" if key.latency_ms else ""
    cell = map(file_name, (key.agent, key.condition, key.inference))
    parts = (f"eval_episode_{key.episode_index}", *cell, latency)
    return folder / task / f"{'_'.join(filter(None, parts))}.mp4"


def free_video_path(folder: Path, episode: Episode) -> Path:
    """Return the path of this episode's existing video, or else the first free numbered path for it."""
    names = numbered(video_path(folder, episode.key))
    return next(path for path in names if not path.exists() or video_episode_id(path) == episode.episode_id)


def video_episode_id(path: Path) -> str:
    """Return the episode id in a video's metadata.

    It is empty for a video that another program wrote, or that this package wrote in format 1.
    """
    with suppress(av.FFmpegError), path.open("rb") as file, av.open(file, format="mp4") as video:
        return str(video.metadata.get("episode_id", ""))
    return ""


class VideoWriter:
    """Encodes one episode as H.264 video at the sim's frame rate. The file appears only when `save` is called."""

    def __init__(self, path: Path, description: Description, episode_id: str) -> None:
        self._cameras = description.cameras
        if not self._cameras:
            raise UsageError(f"Cannot write a video: {description.benchmark} has no camera under these settings.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self._draft = path, path.with_name(f".draft-{path.name}")
        height = max(camera.shape[0] for camera in self._cameras)
        width = sum(camera.shape[1] for camera in self._cameras)
        # H.264 needs an even height and width.
        self._canvas = np.zeros((height + height % 2, width + width % 2, 3), np.uint8)
        self._container = av.open(str(self._draft), "w", options={"movflags": "faststart"})
        self._container.metadata["episode_id"] = episode_id
        self._stream = self._container.add_stream("h264", Fraction(description.fps).limit_denominator(1000))
        self._stream.height, self._stream.width = self._canvas.shape[:2]
        self._stream.pix_fmt = "yuv420p"

    def add(self, observation: Observation) -> None:
        """Append the observation's camera images as one frame. The observation must have every camera's image."""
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
        """Close the video and delete the unfinished file."""
        self._container.close()
        self._draft.unlink(missing_ok=True)
