"""The episode contract, on real PushT physics and a clock that the test moves."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.episode.conventions import EEF_ROTATION, hold_action, latency_steps
from lerobot_sim_ros.core.episode.description import STATE, Feature
from lerobot_sim_ros.core.episode.records import HELD, Chunk, EpisodeKey, Outcome, Progress, ResetRequest, TimeStep
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.sim.episode.hooks import Hooks, Timing
from lerobot_sim_ros.sim.episode.machine import EpisodeMachine
from lerobot_sim_ros.sim.episode.recorders import SILENCE_S, WINDOW
from lerobot_sim_ros.sim.opening import open_simulator

KEY = EpisodeKey("PushT-v0", 0, 0, 7)
NAMES = ["agent.x", "agent.y"]
SETTINGS = {"type": "gym", "task": "PushT-v0", "fps": 10, "state_names": NAMES, "action_names": NAMES}
OPTIONS = {"gym_id": "gym_pusht/PushT-v0", "gym_kwargs": {"obs_type": "pixels_agent_pos"}}


@pytest.fixture(scope="module")
def simulator():
    return open_simulator(Benchmark("pusht", {**SETTINGS, "kwargs": OPTIONS}))


class Bench:
    def __init__(self, simulator, key=KEY, max_steps=12, recorders=(), in_run=False, counted=False, **timing):
        self.now, self.seen, self.repeats, self.ended = 0.0, [], [], []
        self.machine = EpisodeMachine(
            simulator,
            Timing(**timing),
            Hooks(
                lambda step, repeat: (self.repeats if repeat else self.seen).append(step),
                self.ended.append,
                commands_are_counted=lambda: counted,
            ),
            clock=lambda: self.now,
            in_run=in_run,
        )
        self.id = self.machine.reset(ResetRequest(key, "first", max_steps, recorders=recorders)).episode_id

    def send(self, step, actions, agent="a", **fields):
        flat = np.array(actions, np.float32).ravel()
        self.machine.submit(Chunk(agent, fields.pop("episode_id", self.id), step, flat, **{"width": 2, **fields}))
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        while self.machine.tick() == 0:
            pass


def target(step):
    return [100.0 + 20 * step, 300.0 - 10 * step]


@given(st.lists(st.integers(1, 5), min_size=12, max_size=12), st.data())
def test_late_repeated_and_reordered_chunks_change_nothing(simulator, sizes, data):
    starts = [start for start in np.cumsum([0, *sizes]).tolist() if start < 12]
    chunks = {start: [target(start + i) for i in range(size)] for start, size in zip(starts, sizes, strict=False)}
    bench, strays = Bench(simulator), 0
    for start in starts:
        others = [step for step in range(14) if step != start]
        for step, foreign in data.draw(st.lists(st.tuples(st.sampled_from(others), st.booleans()), max_size=3)):
            address = {"step": start, "episode_id": "earlier"} if foreign else {"step": step}
            bench.send(actions=chunks.get(step, [[1, 1]]), **address)
            strays += 1
        bench.wait(data.draw(st.floats(0, 50)))
        assert bench.seen[-1].step == start and bench.seen[-1].action_due
        bench.send(start, chunks[start])
    (episode,) = bench.ended
    assert episode.outcome is Outcome.CAPPED
    assert episode.actions.reshape(-1, 2).tolist() == [target(step) for step in range(12)]
    assert episode.stats.dropped_actions == strays
    assert [observation.step for observation in bench.seen] == list(range(13))
    assert [observation.step for observation in bench.seen if observation.action_due] == starts
    direct = [simulator.reset(KEY, False), *(simulator.step(np.float32(target(i)), False) for i in range(12))]
    assert episode.digests.tolist() == [time_step.digest() for time_step in direct]


@given(st.integers(0, 3), st.lists(st.floats(width=32), max_size=6), st.integers(0, 4))
def test_a_malformed_chunk_is_an_error_and_none_of_it_is_applied(simulator, step, values, width):
    values = [float(np.clip(value, -600, 600)) if np.isfinite(value) else value for value in values]
    bench = Bench(simulator)
    for earlier in range(step):
        bench.send(earlier, target(earlier))
    bench.send(step, values, width=width)
    if values and (width or len(values)) == 2 and len(values) % 2 == 0 and np.isfinite(values).all():
        assert not bench.ended and bench.seen[-1].action.tolist() == values[-2:]  # The action is not clipped.
    else:
        (episode,) = bench.ended
        assert episode.outcome is Outcome.ERROR and f"step {step}" in episode.error and episode.steps == step


@pytest.mark.parametrize(
    ("actions", "width", "cause"),
    [
        ([], 2, "empty"),
        ([1, 2, 3], 0, "takes 2: agent.x, agent.y"),
        ([1, np.nan], 2, "NaN"),
        ([1, 2, 3], 2, "multiple"),
    ],
)
def test_the_error_names_the_cause(simulator, actions, width, cause):
    bench = Bench(simulator)
    bench.send(0, actions, width=width)
    assert cause in bench.ended[0].error


def test_a_second_agent_is_an_error_that_names_both(simulator):
    bench = Bench(simulator)
    bench.send(0, target(0), agent="first")
    bench.send(0, target(0), agent="second")
    assert "first and second" in bench.ended[0].error


def test_a_due_observation_is_repeated_ever_more_slowly_until_the_timeout(simulator):
    bench, times = Bench(simulator, timeout_s=30), []
    while not bench.ended:
        bench.wait(0.5)
        times += [bench.now] * (len(bench.repeats) - len(times))
    assert times == [1, 3, 7, 15, 23]
    assert bench.ended[0].outcome is Outcome.ERROR and "--timeout_s" in bench.ended[0].error


def test_resets(simulator):
    bench = Bench(simulator, max_steps=2)
    assert bench.machine.reset(ResetRequest(KEY, "first")).episode_id == bench.id and len(bench.seen) == 1
    assert "PushT-v0" in bench.machine.reset(ResetRequest(replace(KEY, suite="PushX"))).refusal and not bench.ended
    bench.id = bench.machine.reset(ResetRequest(KEY, max_steps=2)).episode_id
    bench.send(0, [target(0)] * 5)
    bench.send(2, target(0))
    assert [(episode.outcome, episode.steps) for episode in bench.ended] == [("aborted", 0), ("capped", 2)]
    stamps = [observation.stamp_ns for observation in bench.seen]
    assert stamps == [n * 10**8 for n in (1, 2, 3, 4)]


def test_only_requested_steps_have_images(simulator):
    bench = Bench(simulator)
    bench.send(0, [target(0)] * 3)
    bench.send(3, [target(0)] * 2, next_needs_images=False)
    assert [bool(observation.time_step.images) for observation in bench.seen] == [
        True,
        False,
        False,
        True,
        False,
        False,
    ]


def test_the_sim_stays_within_a_window_of_its_recorder(simulator):
    bench = Bench(simulator, max_steps=100, recorders=("recorder",))
    bench.send(0, [target(0)] * 100)
    assert bench.seen[-1].step == 0
    for step in (0, 10):
        bench.machine.on_recorder_progress(Progress("recorder", "one", bench.id, step))
        bench.wait(0)
        assert bench.seen[-1].step == step + WINDOW
    assert all(observation.time_step.images for observation in bench.seen)
    bench.wait(SILENCE_S + 1)
    assert "'recorder' has been silent" in bench.ended[0].error


def test_a_silent_recorder_that_nobody_asked_for_is_let_go(simulator):
    bench = Bench(simulator, max_steps=40)
    bench.machine.on_recorder_progress(Progress("guest", "one", bench.id, 0))
    bench.send(0, [target(0)] * 40)
    assert bench.seen[-1].step == WINDOW
    bench.wait(SILENCE_S + 1)
    assert bench.ended[0].outcome is Outcome.CAPPED


def test_latency_holds_before_each_new_inference_and_counts_towards_the_cap(simulator):
    bench = Bench(simulator, replace(KEY, latency_ms=150), max_steps=8)
    start = bench.seen[0].time_step.vectors[STATE].tolist()
    bench.send(0, [target(0), target(1)])
    bench.send(4, target(2), new_inference=False)
    bench.send(5, [target(3), target(4)])
    (episode,) = bench.ended
    expected = [start, start, target(0), target(1), target(2), target(2), target(2), target(3)]
    assert episode.actions.reshape(-1, 2).tolist() == expected and episode.stats.held_steps == 4


@pytest.mark.parametrize(("ms", "fps", "steps"), [(0, 80, 0), (1, 80, 1), (100, 30, 3), (140, 50, 7), (101, 10, 2)])
def test_latency_rounds_up_to_whole_steps(ms, fps, steps):
    assert latency_steps(ms, fps) == steps


def test_delta_control_holds_no_motion_and_the_same_gripper(simulator):
    action = Feature("action", "float32", (3,), ("eef.delta.x", "eef.delta.y", "gripper.command"))
    description, time_step = (
        replace(simulator.description, control_mode="delta", action=action),
        simulator.reset(KEY, False),
    )
    assert hold_action(description, np.float32([1, -1, 0.5]), time_step).tolist() == [0, 0, 0.5]
    assert hold_action(description, None, time_step).tolist() == [0, 0, 0]


def test_a_pose_cannot_be_held_without_a_state(simulator):
    pose = replace(simulator.description.action, shape=(3,), names=EEF_ROTATION)
    description = replace(simulator.description, benchmark="libero", control_mode="eef_pose", action=pose)
    with pytest.raises(UsageError, match=r"Cannot hold libero still.*the state has: nothing"):
        hold_action(description, None, TimeStep({}))


def test_real_time_holds_skips_overdue_actions_and_applies_the_last(simulator):
    bench = Bench(simulator, max_steps=8, realtime=True, speed=0.1)  # The sim takes one step in each second.
    start = bench.seen[0].time_step.vectors[STATE].tolist()
    for chunk_at, chunk, steps in (
        (None, None, 2),
        (0, [target(i) for i in range(4)], 5),
        (4, [target(8), target(9)], 1),
    ):
        if chunk:
            bench.send(chunk_at, chunk)
        for _ in range(steps):
            bench.wait(1)
    expected = [start, start, target(2), *[target(3)] * 4, target(9)]
    assert bench.ended[0].actions.reshape(-1, 2).tolist() == expected and bench.ended[0].stats.held_steps == 5


def test_a_real_time_episode_that_nobody_drove_is_an_error_not_a_failure(simulator):
    bench = Bench(simulator, max_steps=1, realtime=True)
    bench.wait(0.1)
    assert bench.ended[0].outcome is Outcome.ERROR


def test_a_failure_has_its_last_frame_if_that_was_asked_for_and_keeps_its_caveats(simulator):
    bench = Bench(simulator)
    for wanted in (False, True):
        bench.id = bench.machine.reset(ResetRequest(KEY, max_steps=2, last_frame=wanted)).episode_id
        bench.machine.add_caveat("A camera had no reader")
        bench.send(0, [target(0), target(1)], next_needs_images=False)
        assert bench.ended[-1].last_frame.startswith(b"\xff\xd8") == wanted and not bench.seen[-1].time_step.images
        assert bench.ended[-1].caveats == ("A camera had no reader",) and not bench.ended[-1].error


def play_numbered(simulator, inference, delay, chunk_steps, steps, **timing):
    """Action i of the chunk for step s is (s, i). Returns each step's, with None for a held one, and the episode."""
    bench = Bench(simulator, replace(KEY, latency_ms=100 * delay, inference=inference), steps, **timing)
    while not bench.ended:
        step = bench.seen[-1].step
        bench.send(step, [[step, index] for index in range(chunk_steps)])
    (episode,) = bench.ended
    actions = [tuple(action) for action in episode.actions.reshape(-1, 2).astype(int).tolist()]
    return [None if at == HELD else action for at, action in zip(episode.inferred_at, actions, strict=True)], episode


@pytest.mark.parametrize(
    ("inference", "delay", "threshold", "expected"),
    [
        ("", 2, 3, "- - 0.0 0.1 0.2 0.3 0.4 0.5 - - 8.0 8.1 8.2 8.3"),
        ("async", 0, None, "0.0 0.1 0.2 3.0 3.1 3.2 6.0 6.1 6.2 9.0 9.1 9.2 12.0 12.1"),
        ("async", 2, None, "- - 0.0 0.1 0.2 0.3 0.4 5.2 5.3 5.4 8.2 8.3 8.4 11.2"),
        ("async", 2, 5, "- - 0.0 0.1 0.2 3.2 3.3 5.2 5.3 7.2 7.3 9.2 9.3 11.2"),
        ("async", 3, 1, "- - - 0.0 0.1 0.2 0.3 0.4 0.5 - - 8.1 8.2 8.3"),
        ("async", 2, 0, "- - 0.0 0.1 0.2 0.3 0.4 0.5 - - 8.0 8.1 8.2 8.3"),
    ],
)
def test_which_action_is_played_at_each_step(simulator, inference, delay, threshold, expected):
    played, episode = play_numbered(simulator, inference, delay, 6, 14, queue_threshold=threshold)
    assert " ".join("{}.{}".format(*action) if action else "-" for action in played) == expected
    assert episode.stats.held_steps == expected.count("-")
    assert episode.inferred_at.tolist() == [action[0] if action else HELD for action in played]


@pytest.mark.parametrize(
    ("last_answer", "outcome"), [({}, Outcome.CAPPED), ({"error": "lost"}, Outcome.ERROR), (None, Outcome.ERROR)]
)
def test_a_real_time_episode_that_runs_out_during_an_inference_counts_only_if_that_ends(
    simulator, last_answer, outcome
):
    bench = Bench(simulator, max_steps=4, in_run=True, realtime=True, timeout_s=5)
    bench.send(0, [target(0)])
    for _ in range(10):
        bench.wait(0.1)
    assert bench.seen[-1].step == 4 and not bench.ended
    if last_answer is None:
        bench.wait(5)
    else:
        bench.send(1, [target(1)], **last_answer)
    assert [(episode.outcome, episode.steps) for episode in bench.ended] == [(outcome, 4)]


@pytest.mark.parametrize(("counted", "outcome"), [(False, Outcome.ERROR), (True, Outcome.FATAL)])
def test_a_timeout_is_retried_unless_a_late_command_would_be_taken_for_the_next(simulator, counted, outcome):
    bench = Bench(simulator, in_run=True, counted=counted, timeout_s=30)
    bench.wait(29.9)
    assert not bench.ended
    bench.wait(0.2)
    assert bench.ended[0].outcome is outcome and ("a late one" in bench.ended[0].error) == counted


def test_the_timeout_starts_again_for_an_agent_that_is_alive_but_busy(simulator):
    bench = Bench(simulator, timeout_s=30)
    bench.wait(20)
    bench.machine.extend_action_timeout(5)
    bench.wait(34.9)
    assert not bench.ended
    bench.wait(0.2)
    assert "No action for step 0 within 30 s" in bench.ended[0].error


def test_counted_commands_are_scored_only_after_a_silence_of_twice_the_slowest_answer(simulator):
    bench = Bench(simulator, max_steps=2, in_run=True, counted=True)
    for step, answer_s in enumerate((3, 1)):
        bench.wait(answer_s)
        bench.send(step, target(step))
    bench.wait(6.05)
    assert bench.seen[-1].step == 2 and not bench.ended
    bench.wait(0.1)
    assert bench.ended[0].outcome is Outcome.CAPPED
