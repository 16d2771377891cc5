"""Putting episodes together from messages that repeat, get lost and overtake each other."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lerobot_sim_ros.core.episode.assembler import EpisodeAssembler, Lost
from lerobot_sim_ros.core.episode.records import Episode, EpisodeKey, Observation, Outcome, TimeStep

KEY, PICTURE = EpisodeKey("suite", 0, 0, 0), {"camera": np.zeros((1, 1, 3), np.uint8)}


def observation(step, images=PICTURE, episode_id="a"):
    return Observation(episode_id, KEY, step, TimeStep({}, images))


def feed(assembler, messages):
    events = []
    for message in messages:
        events += assembler.end(message) if isinstance(message, Episode) else assembler.observe(message, cameras=1)
    return [event.step if isinstance(event, Observation) else type(event) for event in events]


@given(st.lists(st.integers(0, 3), min_size=2, max_size=8), st.data())
def test_each_step_comes_out_once_and_then_the_end_or_the_loss(copies, data):
    end = Episode("a", KEY, Outcome.CAPPED, rewards=np.zeros(len(copies) - 1, np.float32))
    messages = [observation(step) for step, count in enumerate(copies) for _ in range(count)]
    for _ in range(2):
        messages.insert(data.draw(st.integers(0, len(messages))), end)
    if all(copies):
        expected = [*range(len(copies)), Episode]
    else:
        gap = copies.index(0)
        expected = [*range(gap), Lost] if any(copies[gap:]) else list(range(gap))
    assert feed(EpisodeAssembler(), messages) == expected


def test_a_step_without_its_images_loses_the_episode():
    assert feed(EpisodeAssembler(), [observation(0), observation(1, {}), observation(1), observation(2)]) == [0, Lost]


def test_ends_without_observations_do_not_pile_up():
    assembler = EpisodeAssembler(remembered=4)
    feed(assembler, [Episode(str(number), KEY, Outcome.CAPPED) for number in range(10)])
    assert [end.episode_id for end in assembler.waiting_ends] == ["6", "7", "8", "9"]
