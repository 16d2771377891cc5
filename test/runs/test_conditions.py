"""What each factor does to a simulator, and to what is published and recorded."""

import numpy as np
import pytest
from dataset_checks import assert_same_dataset, columns, keys, open_dataset
from descriptions import simulator_of
from geometry_msgs.msg import PoseStamped
from harness import ARM, PUSHT, elsewhere, episodes, lone_sim, read_json, run
from probe import Probe
from ros_messages import as_pose, by_frame, numbers, pixels, project
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from lerobot_sim_ros.core.conditions import PHYSICAL, VISUAL, expanded
from lerobot_sim_ros.core.draws import push_step
from lerobot_sim_ros.core.episode.records import PRIVILEGED, EpisodeKey, Observation
from lerobot_sim_ros.ros.node import OBSERVATION


def _expert_episodes(task, conditions):
    """For each condition in turn, on one simulator: its first frame, and the whole state after each step."""
    from lerobot_sim_ros.agents.base import ExpertAgent
    from lerobot_sim_ros.core.manifest import local_benchmarks

    played, expert = [], ExpertAgent(local_benchmarks()["metaworld"].expert)
    with simulator_of(True, type="metaworld", task=task) as simulator:
        for condition in conditions:
            expert.reset(key := EpisodeKey(task, 0, 0, 1000, condition=condition))
            steps = [simulator.reset(key, images=not condition.startswith(PHYSICAL))]
            while not steps[-1].done:
                steps.append(simulator.step(expert.act(Observation("", key, 0, steps[-1])).actions[0], False))
            frame = b"".join(image.tobytes() for image in steps[0].images.values())
            played.append((frame, [step.vectors[PRIVILEGED].tobytes() for step in steps]))
    return played


@pytest.mark.parametrize("task", ["pick-place-v3", "drawer-open-v3"])
def test_visual_factors_change_only_pictures_physical_ones_the_episode_and_none_the_next(task):
    conditions = ["", *(f"{factor}:1" for factor in (*VISUAL, *PHYSICAL)), "light:3+colour:3+friction:3+mass:3", ""]
    nominal, *changed, _, afterwards = elsewhere(_expert_episodes, task, conditions)
    assert afterwards == nominal
    assert len({frame for frame, _ in [nominal, *changed[:3]]}) == 4
    assert all(states == nominal[1] for _, states in changed[:3])
    assert all(states != nominal[1] and states[0] == nominal[1][0] for _, states in changed[3:])
    pushed, at = changed[5][1], push_step(1000)
    assert pushed[: at + 1] == nominal[1][: at + 1] and pushed[at + 1] != nominal[1][at + 1]


def _left_alone(tasks, condition):
    """How far the object has moved in each episode, and whether that solved the task."""
    results = []
    with simulator_of(True, type="metaworld", task=",".join(tasks)) as simulator:
        for task in tasks:
            for seed in range(1000, 1004):
                simulator.reset(EpisodeKey(task, 0, 0, seed, condition=condition), False)
                steps = [simulator.step(np.zeros(4, np.float32), False) for _ in range(90)]
                moved = np.linalg.norm((steps[-1].vectors[PRIVILEGED] - steps[0].vectors[PRIVILEGED])[4:6])
                results.append((moved, any(step.is_success for step in steps)))
    return results


def test_a_push_moves_an_object_by_centimetres_and_does_not_solve_the_task():
    moved, solved = zip(*elsewhere(_left_alone, ["drawer-open-v3", "soccer-v3"], "push:3"), strict=True)
    assert not any(solved) and 0.03 < max(moved) < 0.07


def _slides():
    """How far the same push takes a block on its own, with and without other friction; and its weight on the table."""
    import mujoco

    from lerobot_sim_ros.sim.conditions.objects import Objects

    xml = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 .01"><freejoint/><geom type="box" size=".05 .05 .01" mass="1"/></body></worldbody></mujoco>"""
    model, results = mujoco.MjModel.from_xml_string(xml), {}
    for name in ("nominal", "friction", "mass"):
        for seed in range(6):
            data = mujoco.MjData(model)
            mujoco.mj_forward(model, data)
            objects = Objects(model, data, seed, {name: 2})
            mujoco.mj_step(model, data, 200)
            weight, data.qvel[0] = data.qfrc_constraint[2], 1.0
            mujoco.mj_step(model, data, 500)
            objects.restore()
            results.setdefault(name, []).append((data.qpos[0], weight))
    return {name: np.array(values) / results["nominal"][0] for name, values in results.items()}


def test_friction_and_mass_go_both_ways_within_their_stated_range():
    ratios = elsewhere(_slides)
    for changed in (ratios["friction"][:, 0], ratios["mass"][:, 1]):
        assert changed.min() < 1 < changed.max() and np.all((abs(np.log(changed)) > 0.4) & (abs(np.log(changed)) < 1.2))
    assert ratios["mass"][:, 0] == pytest.approx(1, abs=0.02)  # Mass does not change how far a block slides.


def test_a_moved_camera_publishes_where_it_is_and_a_wrist_camera_stays():
    flags = ["--privileged=true", "--sim.conditions=nominal,camera:1,camera:3+image_noise:1"]
    with lone_sim(*ARM, *flags) as namespace, Probe(namespace) as probe:
        kinds = {"front/image_raw": Image, "front/pose": PoseStamped, "front/camera_info": CameraInfo}
        kinds |= {"wrist/pose": PoseStamped, "/tf": TFMessage}
        got = [probe.collect(OBSERVATION), *(probe.collect(name, kind) for name, kind in kinds.items())]
        probe.ros.linger(1)
        seen = []
        for index in range(3):
            for messages in got:
                messages.clear()
            probe.trigger("next_episode")
            probe.until(lambda k=index: all(got) and got[0][-1].key.episode_index == k)
            probe.ros.linger(0.3)
            seen.append([messages[-1] for messages in got])
    assert [step.key.condition for step, *_ in seen] == ["", "camera:1", "camera:3+image_noise:1"]
    for step, image, pose, info, wrist, transforms in seen:
        red, green, _ = pixels(image).astype(int).transpose(2, 0, 1)
        ball = next(np.array(vector.values[3:]) for vector in step.vectors if vector.name == PRIVILEGED)
        assert np.argwhere(red > 2 * green + 40).mean(axis=0)[::-1] == pytest.approx(project(ball, pose, info), abs=1)
        on_tf = as_pose(by_frame(transforms)[f"{namespace[1:]}/front_optical_frame"])
        assert numbers(on_tf.pose)[0] == pytest.approx(numbers(pose.pose)[0], abs=1e-6)
        assert wrist.pose == seen[0][4].pose
    shifts = [np.linalg.norm(np.subtract(numbers(x[2].pose)[0], numbers(seen[0][2].pose)[0])) for x in seen[1:]]
    assert 0.01 <= shifts[0] <= 0.02 and 0.05 <= shifts[1] <= 0.1 and seen[2][3].k[0] != seen[0][3].k[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([*PUSHT, "--sim.conditions=nominal,camera:1"], "pusht has no factor 'camera'"),
        ([*ARM, "--sim.conditions=light:1+mass:2"], "reach_arm has no factor 'mass'"),
    ],
)
def test_a_wrong_condition_is_refused_by_name(flags, message, tmp_path):
    assert message in run("eval", *flags, "--agent=random", "--workers=1", f"--output_dir={tmp_path / 'out'}", code=2)
    assert not (tmp_path / "out").exists()


def test_all_lists_what_the_benchmark_has_and_its_bag_replays(tmp_path):
    flags = ["--agent=expert", "--eval.n_episodes=1", "--eval.max_episode_steps=4", "--sim.conditions=all"]
    run("eval", *ARM, *flags, "--workers=1", f"--output_dir={tmp_path}")
    factors = (*VISUAL, "image_noise", "state_noise", "action_noise")
    listed = [cell["condition"] for cell in read_json(tmp_path / "metrics.json")["cells"]]
    assert listed == ["nominal", *(f"{factor}:{level}" for factor in factors for level in "123")]
    assert len({episode.digests.tobytes() for episode in episodes(tmp_path)}) == 7
    assert "identical: 19 episodes" in run("replay", tmp_path, *ARM)
    assert expanded(["light:1+camera:2", "camera:2+light:1", "all"], ["push"])[:3] == [
        "light:1+camera:2",
        "nominal",
        "push:1",
    ]


def test_a_recording_has_what_the_agent_saw_and_chose_and_beside_it_what_was_applied(tmp_path):
    conditions = ["", "image_noise:3+state_noise:3", "action_noise:3"]
    flags = ["--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/noisy", "--dataset.episode_time_s=0.3"]
    flags += [f"--sim.conditions=nominal,{','.join(conditions[1:])}", "--dataset.num_episodes=3", "--bag=full"]
    run("record", *flags, "--workers=1", f"--dataset.root={tmp_path / 'data'}")
    assert [(key.condition, key.seed) for key in keys(tmp_path / "data")] == [
        (x, 10**6 + k) for k, x in enumerate(conditions)
    ]
    rows = columns(open_dataset(tmp_path / "data"))
    assert (rows["applied_action"] != rows["action"]).any(axis=1).tolist() == [False] * 6 + [True] * 3
    assert "identical: 3 episodes" in run("replay", f"--dataset.root={tmp_path / 'data'}")
    run("replay", tmp_path / "data_bag", "--dataset.repo_id=test/noisy", f"--dataset.root={tmp_path / 'again'}")
    assert_same_dataset(tmp_path / "again", tmp_path / "data")
