"""The schedule decides which worker runs which episode."""

import pytest

from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.core.errors import RunError
from lerobot_sim_ros.jobs.dispatch.schedule import Schedule


def test_workers_stay_on_a_task_and_an_error_is_retried_twice():
    schedule = Schedule(EpisodeKey("suite", task, index, index) for task in range(3) for index in range(2))
    taken = []
    for _ in range(3):
        keys = [key for worker in "ab" for key in schedule.take(worker)]
        taken.append([key.task_id for key in keys])
        for key in keys:
            schedule.finish(key)
    assert taken == [[0, 1], [0, 1], [2, 2]] and schedule.done
    schedule.add(key := EpisodeKey("suite", 0, 9, 9))
    for _ in range(2):
        assert schedule.take("a") == [key]
        schedule.fail(key, "it broke")
    schedule.take("a")
    with pytest.raises(RunError, match="it broke"):
        schedule.fail(key, "it broke")


def test_a_batch_has_one_task_one_latency_and_one_episode_for_each_row():
    keys = [EpisodeKey("suite", 0, index, index, latency) for latency in (0, 50) for index in range(6)]
    schedule = Schedule(keys, batch_size=4)
    assert schedule.take("a") == keys[:4]
    schedule.fail(keys[2], "it broke")
    assert schedule.take("b") == []  # Nothing starts while the first batch may still return failed episodes.
    for key in (keys[0], keys[1], keys[3]):
        schedule.finish(key)
    assert [schedule.take(worker) for worker in "abc"] == [[keys[4], keys[5], keys[2]], keys[6:10], keys[10:]]


def test_a_host_has_one_agent_at_a_time_and_hosts_take_different_ones():
    keys = [EpisodeKey("suite", 0, index, index, agent=name) for name in "abc" for index in range(1 + (name == "a"))]
    schedule = Schedule(keys)
    assert [schedule.take(worker, "here") for worker in "xyz"] == [keys[:1], keys[1:2], []]
    assert schedule.take("w", "there") == [keys[2]]
    schedule.finish(keys[0])
    assert schedule.take("x", "here") == []
    schedule.finish(keys[1])
    assert schedule.take("x", "here") == [keys[3]]
