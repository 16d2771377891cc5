"""Each shipped preset against the client that it stands for, on the real simulator in the same state."""

from unittest.mock import patch

import numpy as np
import pytest
from harness import PUSHT, elsewhere, episodes, read_json, run
from hypothesis import given
from hypothesis import strategies as st
from openpi_client import image_tools
from policy_servers import Noting, free_port, server_flags, start_server
from vla_eval.rotation import quat_to_axisangle

from lerobot_sim_ros.agents.servers.conversion import _fitted, _within_half_a_turn
from lerobot_sim_ros.agents.servers.preset import find_preset

LIBERO = ["--env.type=libero", "--env.task=libero_goal", "--env.task_ids=[7]", "--sim.look=lerobot_eval"]
# It turns the hand past half a turn, where the two conventions for a rotation part.
TURN = np.tile(np.float32([0.2, 0, -0.3, 0.9, 0, 0, -0.25]), (10, 1))


def sent_by_us(kind, env, actions, steps, folder, **options):
    port, server = free_port(), Noting(folder.with_suffix(".pickle"), actions)
    start_server(kind, port, server, **options)
    flags = ["--eval.n_episodes=1", f"--eval.max_episode_steps={steps}", f"--output_dir={folder}"]
    output = run("eval", *env, *server_flags(kind, port), *flags)
    name = f"{kind}_{env[0].partition('=')[2]}"
    assert f"the preset {name}" in output and read_json(folder / "metrics.json")["provenance"]["preset"] == name
    return list(server.requests()), episodes(folder)[0].actions.reshape(steps, -1)


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for name in theirs:
            assert_same(ours[name], theirs[name])
    elif isinstance(theirs, str):
        assert ours == theirs
    else:  # States are rounded to float32 on their way, but pixels must be equal.
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


def _libero_clients(actions):
    """After these actions: the requests of vla-eval's client in three set-ups, and that of openpi's example."""
    from robosuite.utils.transform_utils import quat2axisangle
    from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark
    from vla_eval.recording import NullEpisodeRecorder

    benchmark = LIBEROBenchmark("libero_goal", seed=1000)
    benchmark._recorder = NullEpisodeRecorder()
    task = benchmark.get_tasks()[7]
    raw = benchmark.reset(task)
    for action in actions:
        raw = benchmark.step({"actions": action}).obs
    requests = {"plain": benchmark.make_obs(raw, task)}
    for name, no_antipodal in (("short", False), ("long", True)):
        other = LIBEROBenchmark(send_wrist_image=True, send_state=True, quat_no_antipodal=no_antipodal)
        other._env = benchmark._env
        requests[name] = {key: x for key, x in other.make_obs(raw, task).items() if key != "controller_states"}
    state = raw["robot0_eef_pos"], quat2axisangle(raw["robot0_eef_quat"]), raw["robot0_gripper_qpos"]
    requests["openpi"] = {
        "observation/image": image_tools.resize_with_pad(raw["agentview_image"][::-1, ::-1], 224, 224),
        "observation/wrist_image": image_tools.resize_with_pad(raw["robot0_eye_in_hand_image"][::-1, ::-1], 224, 224),
        "observation/state": np.concatenate(state),
        "prompt": task["name"],
    }
    benchmark.cleanup()
    return requests


def _converted_by_us(params, folder):
    from lerobot_sim_ros.agents.servers.conversion import Conversion
    from lerobot_sim_ros.agents.servers.preset import Preset
    from lerobot_sim_ros.sim.opening import open_simulator
    from lerobot_sim_ros.sim.resimulate import resimulate
    from lerobot_sim_ros.storage.journal import Journal

    journal = Journal(folder / "journal.jsonl")
    description, preset = journal.header.description, Preset.parse(find_preset("", "vla_eval", "libero")[1])
    simulator = open_simulator(description.simulator)
    now = list(resimulate(simulator, description, next(journal.episodes()), images=True))[10].time_step
    simulator.close()
    return [Conversion(preset, description, each).request(now) for each in params]


@pytest.mark.long
def test_libero_presets_send_what_the_clients_of_openpi_and_vla_eval_send(tmp_path):
    theirs, asks = elsewhere(_libero_clients, TURN), {"send_wrist_image": True, "send_state": True}
    assert np.abs(theirs["short"]["states"] - theirs["long"]["states"]).max() > 6
    requests, applied = sent_by_us(
        "vla_eval", LIBERO, TURN, 11, tmp_path / "a", params=asks, gripper="GRIPPER_CLOSE_POS"
    )
    assert_same(requests[1], theirs["short"])
    assert (applied[:, :6] == TURN[0, :6]).all() and set(applied[:, 6]) == {-1}
    plain, long = elsewhere(_converted_by_us, [{}, {**asks, "quat_no_antipodal": True}], tmp_path / "a")
    assert_same(plain, theirs["plain"])
    assert_same(long, theirs["long"])

    # robosuite goes by the gripper's sign alone, so the state is the same without snapping.
    requests, applied = sent_by_us("openpi", LIBERO, TURN, 11, tmp_path / "b")
    assert len(requests) == 3 and (applied == TURN[0]).all()
    assert_same(requests[2], theirs["openpi"])


def _aloha_client(actions):
    import gym_aloha  # noqa: F401
    import gymnasium

    env = gymnasium.make("gym_aloha/AlohaTransferCube-v0", obs_type="pixels_agent_pos")
    with patch("dm_control.mujoco.Physics.render"):  # Only the last step's frames are needed.
        env.reset(seed=1000)
        for action in actions[:-1]:
            env.step(action)
    raw, *_ = env.step(actions[-1])
    image = image_tools.resize_with_pad(raw["pixels"]["top"], 224, 224)
    return {"state": raw["agent_pos"], "images": {"cam_high": image.transpose(2, 0, 1)}}


def test_the_aloha_preset_sends_what_openpis_client_sends(tmp_path):
    chunk = np.linspace(0, 0.5, 50 * 14, dtype=np.float32).reshape(50, 14)
    env = ["--env.type=aloha", "--env.task=AlohaTransferCube-v0"]
    requests, applied = sent_by_us("openpi", env, chunk, 12, tmp_path / "out")
    assert (applied == np.concatenate([chunk[:10], chunk[:2]])).all()
    assert_same(requests[1], elsewhere(_aloha_client, chunk[:10]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"absolute_action": True}}, "asks for absolute_action"),
        ({"gripper": "GRIPPER_01"}, "gripper in the format continuous_01"),
    ],
)
def test_a_server_with_other_conventions_is_refused(options, cause):
    start_server("vla_eval", port := free_port(), None, **options)
    assert cause in run("eval", *LIBERO, *server_flags("vla_eval", port), code=2)


@given(*[st.integers(20, 90)] * 4)
def test_frames_are_fitted_as_by_openpi(height, width, new_height, new_width):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    assert (_fitted(image, new_height, new_width) == image_tools.resize_with_pad(image, new_height, new_width)).all()


@given(st.floats(0.01, 6.2).filter(lambda angle: abs(angle - np.pi) > 1e-6))
def test_rotations_are_shortened_as_by_vla_eval(angle):
    axis = np.array([2, -1, 2]) / 3
    expected = quat_to_axisangle(np.append(axis * np.sin(angle / 2), np.cos(angle / 2)))
    np.testing.assert_allclose(_within_half_a_turn(axis * angle, [0, 1, 2]), expected, atol=1e-6)


def test_a_users_preset_is_applied_or_refused_by_name(tmp_path):
    port, server, preset = free_port(), Noting(tmp_path / "seen", np.ones((4, 2))), tmp_path / "mine.yaml"
    start_server("openpi", port, server)
    flags = ["eval", *PUSHT, *server_flags("openpi", port), f"--policy_server.preset={preset}", "--eval.n_episodes=1"]
    flags += ["--eval.max_episode_steps=4", f"--output_dir={tmp_path / 'out'}"]
    for content, cause in {
        "inputs: {a: observation.imge}": "Did you mean",
        "control_mode: delta": "is for delta",
        "inputs: {a: {from: task, if: send_task}}": "depends on the server parameter send_task",
    }.items():
        preset.write_text(content)
        assert cause in run(*flags, code=2)
    preset.write_text("replan_steps: 2\r\ninputs:\r\n  a: {b: observation.state}\r\n", "utf-8-sig")
    assert "the preset mine.yaml, replanning every 2" in run(*flags)
    assert [request["a"]["b"].shape for request in server.requests()] == [(2,), (2,)]
    assert episodes(tmp_path / "out")[0].stats.rendered_steps == 0
