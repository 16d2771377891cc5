"""The parts of a batch that need no process: each row's random numbers, and whose turn it is."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lerobot_sim_ros.agents.base import Decision
from lerobot_sim_ros.agents.hosting.turns import BatchCollector
from lerobot_sim_ros.agents.policy.row_sampling import RowSampler
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep

DRAWS = {
    "randn": lambda rows: torch.randn(rows, 5, 3),
    "rand": lambda rows: torch.rand((rows, 40), dtype=torch.float64),
    "normal": lambda rows: torch.normal(mean=0.0, std=1.0, size=(rows, 50, 32)),
    "normal_of_tensors": lambda rows: torch.normal(torch.zeros(rows, 3), torch.ones(rows, 3)),
    "randint": lambda rows: torch.randint(0, 1000, (rows,)),
    "randn_like": lambda rows: torch.randn_like(torch.empty(rows, 17)),
    "in_place": lambda rows: torch.empty(rows, 4).uniform_(-1, 1),
    "several_for_each_row": lambda rows: torch.multinomial(torch.ones(rows * 6, 100), num_samples=1),
    "distribution": lambda rows: torch.distributions.Normal(torch.zeros(rows, 2), 1.0).rsample(),
}


@pytest.mark.parametrize("name", DRAWS)
def test_each_row_sampling_the_very_numbers_of_its_seed_alone(name):
    seeds, alone = [1000, 7, 1002], []
    for seed in seeds:
        torch.manual_seed(seed)
        alone.append([DRAWS[name](1) for _ in range(2)])
    with RowSampler(seeds, torch.device("cpu")):
        together = [DRAWS[name](3) for _ in range(2)]
    assert all(torch.equal(together[i], torch.cat([row[i] for row in alone])) for i in range(2))


class Counting:
    needs_images = False

    def __init__(self):
        self.calls = []

    def reset(self, keys):
        self.calls.append([key and key.episode_index for key in keys])

    def act(self, observations):
        self.calls.append([observation and observation.step for observation in observations])
        return [Decision(np.full((1, 1), len(self.calls), np.float32))] * len(observations)


def asks(row, step, done=False):
    time_step = TimeStep({}, terminated=done)
    return Observation(f"id{row}", EpisodeKey("", 0, row, row), step, time_step, action_due=not done)


@given(st.data())
def test_any_order_and_any_repeats_give_one_inference_a_step_with_ended_rows_left_out(data):
    """Row 1 has no episode, row 0 ends at step 1, and row 3's sim dies there."""
    taker, agent, answers = BatchCollector(4, "agent"), Counting(), {}
    rounds = [
        [["id0", "", "id2", "id3"], asks(0, 0), asks(2, 0), asks(3, 0)],
        [["id0", "", "id2", ""], asks(0, 1, done=True), asks(2, 1)],
        [["", "", "id2", ""], asks(2, 2)],
    ]
    for messages in rounds:
        for message in data.draw(
            st.permutations(messages + data.draw(st.lists(st.sampled_from(messages), max_size=4)))
        ):
            if isinstance(message, list):
                taker.on_batch(message)
            elif repeated := taker.on_observation(message.key.episode_index, message):
                assert repeated is answers[message.key.episode_index] and repeated.step == message.step
            if turn := taker.take():
                answers = taker.answer(turn, agent)
    assert agent.calls == [[0, None, 2, 3], [0, None, 0, 0], [None, None, 1, None], [None, None, 2, None]]


def test_a_policy_node_that_starts_in_mid_episode_answers_with_an_error():
    assert "without its history" in BatchCollector(2, "agent").on_observation(1, asks(1, 8)).error
