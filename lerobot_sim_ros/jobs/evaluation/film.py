"""Makes the videos for `eval --videos`, by simulating episodes again with every frame rendered."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...core.episode.records import EpisodeKey
from ...core.settings import Json
from ...storage.journal import Journal


def film(journal: Journal, count: int, server: Json | None) -> dict[EpisodeKey, Path]:
    """Write a video of the first `count` episodes of each task, and return the video paths by episode key.

    This is done for each combination of agent, condition, inference type and latency. Videos that already exist are
    kept. `server` is the env server's address, which is not stored with the episodes.
    """
    from ...sim.opening import open_simulator
    from ...sim.resimulate import resimulate
    from ...storage.video import VideoWriter, free_video_path

    description, videos = journal.header.description, {}
    keys = [key for key in journal.header.planned_keys() if key.episode_index < count and key in journal]
    with closing(open_simulator(replace(description.simulator, server=server))) as simulator:
        for episode in map(journal.episode, sorted(keys, key=lambda key: key.task)):  # Build each task only once.
            path = free_video_path(journal.path.with_name("videos"), episode)
            if not path.exists():
                video = VideoWriter(path, description, episode.episode_id)
                for observation in resimulate(simulator, description, episode, images=True):
                    video.add(observation)
                video.save()
            videos[episode.key] = path
    return videos
