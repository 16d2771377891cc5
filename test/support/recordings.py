"""Watches and slows down a recording that is under way."""

import time


def staged(root):
    """Return the number of episodes that are saved but not yet merged into the dataset."""
    return len(list(root.glob(".recording/parts/*")))


def slow_recorder():
    from lerobot_sim_ros.storage.datasets.episode_writer import EpisodeWriter

    add = EpisodeWriter.add

    def slowly(writer, observation):
        time.sleep(0.03)
        add(writer, observation)

    EpisodeWriter.add = slowly
