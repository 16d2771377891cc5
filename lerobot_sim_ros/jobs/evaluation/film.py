"""`eval --videos`: the first episodes of each task and cell, simulated again with every frame drawn."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...core.episode.records import EpisodeKey
from ...core.settings import Json
from ...storage.journal import Journal


def film(journal: Journal, count: int, server: Json | None) -> dict[EpisodeKey, Path]:
    """Those that `videos/` has already are kept. `server` is the env server's address, which no journal holds."""
    from ...sim.opening import open_simulator
    from ...sim.resimulate import resimulate
    from ...storage.video import VideoWriter, place_for_video

    description, videos = journal.header.description, {}
    keys = [key for key in journal.header.planned_keys() if key.episode_index < count and key in journal]
    with closing(open_simulator(replace(description.simulator, server=server))) as simulator:
        for episode in map(journal.episode, sorted(keys, key=lambda key: key.task)):  # a task is built once
            path = place_for_video(journal.path.with_name("videos"), episode)
            if not path.exists():
                video = VideoWriter(path, description, episode.episode_id)
                for observation in resimulate(simulator, description, episode, images=True):
                    video.add(observation)
                video.save()
            videos[episode.key] = path
    return videos
