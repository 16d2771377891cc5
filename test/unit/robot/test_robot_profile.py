"""Robot profiles, and what the controllers compute, without a ROS graph."""

import json
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from harness import PUSHT, ROOT
from hypothesis import given
from hypothesis import strategies as st

from lerobot_sim_ros.cli.flags.commands import COMMANDS
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.description import Description, Feature
from lerobot_sim_ros.core.errors import RunError, UsageError
from lerobot_sim_ros.robot.model import Robot
from lerobot_sim_ros.robot.profile import RobotProfile, TrajectorySpec, profile_digest, read_profile
from lerobot_sim_ros.robot.rates import Ticks
from lerobot_sim_ros.robot.trajectory import Code, Follower, Point, Trajectory, check, default_tolerances
from lerobot_sim_ros.sim.benchmarks import adapter_for

SECOND = 10**9


def described(name):
    """From the names that test_golden.py holds each benchmark to."""
    golden = json.loads((ROOT / "test/golden" / name / "conventions.json").read_text())
    *features, action = (
        Feature(x["name"], x["dtype"], tuple(x["shape"]), tuple(x["names"]))
        for x in (*golden["features"], golden["action"])
    )
    bounds = (-1.0,) * len(action.names), (1.0,) * len(action.names)
    return Description(name, "", "", golden["fps"], golden["control_mode"], tuple(features), action, *bounds, {}, 1)


def bound(name, content):
    return Robot(described(name), RobotProfile.parse(content), adapter_for({"type": name}).hand(described(name).fps))


@pytest.mark.parametrize(
    ("name", "finger", "opened", "closed"),
    [("libero", "panda_finger_joint1", 0.04, 0.0), ("metaworld", "gripper_opening", 0.1, 0.03)],
)
def test_a_shipped_profile_lays_its_fingers_travel_over_the_command(name, finger, opened, closed):
    robot = bound(name, read_profile(name))
    action = np.zeros(robot.description.width, np.float32)
    for position, command in ((opened, -1), (closed, 1)):
        robot.set_targets(action, [robot.joints[finger]], np.array([position]))
        assert action.tolist() == [*[0] * (len(action) - 1), command]


def arm(**options):
    return {"controllers": {"a": {"type": "joint_trajectory", "joints": ["joint_0"], **options}}}


def forward(*joints):
    return {"type": "forward", "joints": list(joints)}


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("aloha", arm(open_loop_control="yes"), "/a.open_loop_control must be true or false, not 'yes'"),
        ("aloha", arm(constraints={"joint_0": 0.1}), "/a.constraints.joint_0 must name the tolerance"),
        ("aloha", arm(constraints={"joint_0": {"goal": None}}), "/a.constraints.joint_0.goal must be a number"),
        ("aloha", arm(constraints=[1]), "/a.constraints must be 'key: value' lines"),
        ("aloha", {"joint": {}}, "Unknown key 'joint'. Did you mean joints?"),
        ("aloha", {"joints": {"joint_14": "a"}}, "Unknown joint 'joint_14'"),
        ("aloha", {"joints": {"joint_0": "a", "joint_1": "a"}}, "Two joints are called a"),
        ("aloha", {"joints": {"joint_0": 1}}, "joints.joint_0.name must be a name"),
        ("aloha", {"joints": {"joint_0": {"scale": 0}}}, "scale must be a number other than 0, not 0"),
        ("aloha", {"joints": {"joint_0": {"scale": float("nan")}}}, "scale must be a number"),
        ("aloha", {"cameras": {"wrist": "/a"}}, "Its cameras: top"),
        ("aloha", {"cameras": {"top": {"hz": -1}}}, "hz must be a number above 0, not -1"),
        ("aloha", {"cameras": {"top": "/a"}, "joint_states": "a"}, "The topic /a is named twice"),
        ("aloha", {"joint_states": "/my robot"}, "must be a ROS name"),
        ("aloha", {"controllers": {"a": {"joints": ["joint_0"]}}}, "a needs a type"),
        ("aloha", {"controllers": {"a": {"type": "diff_drive_controller/DiffDriveController"}}}, "Delete it, unless"),
        ("aloha", {"controllers": {"a": forward("joint_0"), "b": forward("joint_0")}}, "joint_0 is commanded twice"),
        (
            "aloha",
            {"joints": {"joint_0": "a"}, "controllers": {"a": forward("joint_0")}},
            "robot's joint names: write a",
        ),
        ("aloha", {"controllers": {"a": forward("joint_0") | {"interface_name": "velocity"}}}, "takes only positions"),
        ("aloha", {"controllers": {"a": {"type": "twist"}}}, "has no end-effector deltas"),
        ("aloha", {"controllers": {"a": {"type": "gripper", "joints": ["joint_6", "joint_13"]}}}, "exactly one joint"),
        ("libero", {"controllers": {"a": forward("gripper.left")}}, "Use a twist and a gripper"),
        ("metaworld", {"controllers": {"a": {"type": "twist", "ee_frame": "hand"}}}, "no rotation of the hand"),
    ],
)
def test_a_wrong_profile_is_refused(name, content, complaint):
    with pytest.raises(UsageError) as refusal:
        bound(name, content)
    assert complaint in str(refusal.value)


def test_a_profile_is_the_same_however_it_is_saved_and_aliases_do_not_blow_it_up(tmp_path):
    (tmp_path / "a.yaml").write_text("joints: {joint_0: a}\njoint_states: /b\n")
    (tmp_path / "b.yaml").write_text("# ours\r\njoint_states: '/b'\r\njoints:\r\n  joint_0: a\r\n", encoding="utf-16")
    assert len({profile_digest(read_profile(str(path))) for path in tmp_path.iterdir()}) == 1
    levels = "".join(f"  - &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    (tmp_path / "c.yaml").write_text(f"joint_states:\n  - &a0 [x]\n{levels}")
    with pytest.raises(UsageError, match="more than 200,000 values"):
        read_profile(str(tmp_path / "c.yaml"))


def test_a_node_without_a_profile_has_the_identity_that_stored_runs_have():
    for flags in (["--agent=external"], ["--agent_command=true"], ["--agent=external", "--agent_command=true"]):
        identity = resolve_eval(parse(COMMANDS["eval"], [*PUSHT, *flags])).agent.identity()
        assert bool(identity.pop("command", "")) == ("--agent_command=true" in flags)
        assert identity == {"kind": "external"}


def test_the_types_have_jazzys_hashes():
    jazzy = {
        "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
        "control_msgs/action/FollowJointTrajectory": "738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6",
        "control_msgs/action/GripperCommand": "e17c0e644eccf14bea84a0a93e0977182872c2eb7873ca6694900059b46dbc84",
        "control_msgs/action/ParallelGripperCommand": (
            "adfd3c1ebe8abc38ebcc0e454b6423d291d4010dd5697d14eca5b9be4726ae18"
        ),
        "control_msgs/msg/JointTrajectoryControllerState": (
            "51d8dd89cc624cbe9daaeeb4d80d6de9b86168ffdc3be41fefc0953e3c26e480"
        ),
    }
    for name, expected in jazzy.items():
        built = json.loads(Path(sys.prefix, "share", f"{name}.json").read_text())["type_hashes"][0]
        assert built == {"type_name": name, "hash_string": f"RIHS01_{expected}"}


@given(st.sampled_from([0.5, 7, 10, 29.97, 30, 50, 200]), st.sampled_from([10, 20, 50, 80]))
def test_each_step_uses_the_last_tick_at_or_before_it(hz, fps):
    ticks, given = Ticks(hz, fps), []
    for step in range(100):
        given += ticks.before(step)
        assert given[-1] / Fraction(str(hz)) <= Fraction(step, fps) < (given[-1] + 1) / Fraction(str(hz))
        assert given[-1] * ticks.period_ns <= ticks.step_ns(step) <= (given[-1] + 1) * ticks.period_ns
    assert given == list(range(len(given))) and ticks.period_ns >= SECOND / hz


def point(seconds, *rows):
    return Point(round(seconds * SECOND), *(np.array(row, float) for row in (*rows, [], [])[:3]))


SPEC = TrajectorySpec(joints=("a", "b"))


@pytest.mark.parametrize(
    ("names", "points", "complaint"),
    [
        ("ab", [], "no points"),
        ("ac", [point(1, [0, 0])], "Unknown joint 'c'"),
        ("a", [point(1, [0])], "lacks the joints b"),
        ("ab", [point(1, [0])], "one value for each"),
        ("ab", [point(1, [0, np.inf])], "NaN"),
        ("ab", [point(1, [0, 0]), point(1, [0, 0])], "does not increase"),
        ("ab", [point(1, [0, 0], [0, 0.1])], "last point has a velocity"),
    ],
)
def test_ros2_controls_rejections(names, points, complaint):
    with pytest.raises(RunError, match=complaint):
        check(Trajectory(tuple(names), points), SPEC)


def follower(points, names="ba", start_ns=0, spec=SPEC):
    start = point(5, [0, 0], [0, 0])
    return Follower(
        Trajectory(tuple(names), points, start_ns), default_tolerances(spec), spec, start, np.array([7.0, 8.0])
    )


def targets(following, seconds):
    return following.advance(point(seconds - 0.01, [0, 0], [0, 0]), SECOND // 100).targets.tolist()


def test_a_trajectory_is_linear_cubic_or_quintic_and_starts_at_its_stamp():
    still = [0, 0]
    assert targets(follower([point(1, [1, 2])]), 5.25) == pytest.approx([0.5, 0.25])
    assert targets(follower([point(1, [1, 2])], start_ns=6 * SECOND), 5.5) == pytest.approx([0.5, 0.25])
    assert targets(follower([point(1, [1, 1], still)]), 5.25)[0] == pytest.approx(3 / 4**2 - 2 / 4**3)
    smooth = follower([point(0, still, still, still), point(1, [1, 1], still, still)])
    assert targets(smooth, 5.25)[0] == pytest.approx(10 / 4**3 - 15 / 4**4 + 6 / 4**5)
    assert targets(follower([point(1, [1])], names="b"), 5.5) == pytest.approx([7, 0.5])


def test_a_goal_succeeds_once_the_joints_have_stopped_within_its_tolerance():
    spec = replace(SPEC, goal_tolerance=0.1, goal_time=0.5)
    assert follower([point(1, [1, 1])], spec=spec).advance(point(6.1, [1, 1], [0, 0.5]), 1).code is Code.SUCCESSFUL
    following = follower([point(1, [1, 1])], spec=replace(spec, command_interfaces=("position", "velocity")))
    assert following.advance(point(6.1, [1, 1], [0, 0.5]), 1).code is None
    assert following.advance(point(6.1, [1, 0.8], [0, 0]), 1).code is None
    assert following.advance(point(6.6, [1, 0.8], [0, 0]), 1).code is Code.GOAL_TOLERANCE_VIOLATED
    assert following.advance(point(6.1, [1, 0.95], [0, 0]), 1).code is Code.SUCCESSFUL


ROS2_CONTROL = """
controllers:
  /**:
    controller_manager:
      ros__parameters:
        update_rate: 100
        joint_state_broadcaster: {type: joint_state_broadcaster/JointStateBroadcaster}
        arm: {type: joint_trajectory_controller/JointTrajectoryController}
        hand: {type: position_controllers/GripperActionController}
  arm:
    topic: /policy/joint_commands
    ros__parameters:
      joints: [a, b]
      command_interfaces: [velocity]
      state_interfaces: [position, velocity]
      state_publish_rate: 50.0
      open_loop_control: true
      gains: {a: {p: 10.0}}
      constraints.goal_time: 0.5
      constraints:
        stopped_velocity_tolerance: 0.2
        a: {trajectory: 0.3, goal: 0.1}
        b.goal: 0.05
  hand:
    ros__parameters: {joint: finger, max_effort: 50.0, allow_stalling: true}
"""


def test_controllers_are_taken_as_they_stand_in_a_ros2_control_file(tmp_path):
    (tmp_path / "robot.yaml").write_text(ROS2_CONTROL)
    controllers = RobotProfile.parse(read_profile(str(tmp_path / "robot.yaml"))).controllers
    arm, hand = controllers.pop("/arm"), controllers.pop("/hand")
    assert (arm.topic, arm.action) == ("/policy/joint_commands", "/arm/follow_joint_trajectory") and not controllers
    assert (hand.joints, hand.allow_stalling) == (("finger",), True) and arm.interpolate_from_desired_state
    limits = default_tolerances(arm)
    assert (limits.path[0].tolist(), limits.goal.tolist()) == ([0.3, 0], [[0.1, 0.05], [0.2, 0.2]])
    assert limits.goal_time_ns == SECOND / 2
    for old, new in (("b.goal", "c.goal"), ("b.goal", "b.gaol"), ("open_loop_control", "open_loop")):
        (tmp_path / "robot.yaml").write_text(ROS2_CONTROL.replace(old, new))
        with pytest.raises(UsageError, match="Unknown"):
            read_profile(str(tmp_path / "robot.yaml"))


def test_a_trajectory_that_times_out_holds_the_joints_where_they_are():
    limits, start = replace(default_tolerances(SPEC), timeout_ns=SECOND), point(5, [0, 0], [0, 0])
    following = Follower(Trajectory(("a", "b"), [point(1, [1, 1])]), limits, SPEC, start, np.zeros(2))
    assert [targets(following, seconds) for seconds in (6.5, 7.5)] == [[1, 1], [0, 0]]


def test_the_options_that_change_how_a_trajectory_is_followed():
    integrating = replace(SPEC, allow_integration_in_goal_trajectories=True)
    speeds = [point(1, [], [2, 2]), point(2, [], [0, 0])]
    check(Trajectory(("a", "b"), speeds), integrating)
    assert targets(follower(speeds, spec=integrating), 7) == pytest.approx([2, 2])
    stepping = follower([point(1, [1, 1]), point(2, [2, 2])], spec=replace(SPEC, interpolation_method="none"))
    assert [targets(stepping, seconds)[0] for seconds in (5.5, 6.5)] == [0, 2]
