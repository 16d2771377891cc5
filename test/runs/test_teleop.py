"""A person drives with lerobot's own keyboard and gamepad classes."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from dataset_checks import columns, keys, open_dataset
from descriptions import METAWORLD_DESCRIPTION, PUSHT_DESCRIPTION
from harness import Process, command, fresh_namespace, start, until
from probe import Probe

from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep
from lerobot_sim_ros.ros.node import OBSERVATION
from lerobot_sim_ros.storage.datasets.layout import Index


@pytest.fixture
def display(tmp_path):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    server = command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset")
    number = server.until(lambda: next((line for line in server.output.splitlines() if line.isdigit()), None))
    (tmp_path / "Xauthority").touch()
    return {"DISPLAY": f":{number}", "XAUTHORITY": str(tmp_path / "Xauthority"), "XDG_SESSION_TYPE": "x11"}


def xdotool(display, *words):
    subprocess.run(["xdotool", *words], env={**os.environ, **display}, check=True)


def person(kind, benchmark, state):
    """A function that takes one step with the teleoperator and returns its action."""
    from lerobot_sim_ros.agents.kinds import TeleopSpec
    from lerobot_sim_ros.agents.teleop import TeleopAgent

    agent = TeleopAgent(TeleopSpec({"type": kind}, [], "", 200), benchmark)
    seen = [Observation("", EpisodeKey("", 0, 0, 0), 0, TimeStep({STATE: np.float32(state)}))]

    def step():
        action = agent.act(seen[0]).actions[0]
        seen[0] = Observation("", seen[0].key, 1, seen[0].time_step, action)
        return action.tolist()

    return step


def _press_real_keys(display):
    step = person("keyboard_ee", METAWORLD_DESCRIPTION, [0] * 4)
    for key, expected in (
        ("Up", [0, 0.5, 0, 0]),
        ("Down", [0, -0.5, 0, 0]),
        ("Up", [0, 0.5, 0, 0]),  # In lerobot's own loop, the released Down would mask this.
        ("Control_L", [0, 0, 0, 1]),
        ("Shift_L", [0, 0, -0.5, 1]),  # The gripper stays closed.
        ("Control_R", [0, 0, 0, -1]),
    ):
        until(lambda: xdotool(display, "keydown", key) or step() == expected)  # noqa: B023
        assert step() == expected
        xdotool(display, "keyup", key)
        until(lambda: step()[:3] == [0, 0, 0])
    step = person("keyboard", PUSHT_DESCRIPTION, [100, 100])
    assert until(lambda: xdotool(display, "keydown", "d") or ((action := step()) != [100, 100] and action)) == [
        110,
        100,
    ]
    xdotool(display, "keyup", "d")


def test_real_key_presses_drive_metaworld_and_pusht(display):
    Process(_press_real_keys, display, env=display).wait()


def _move_a_virtual_gamepad():
    import pygame

    pygame.init()
    loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libSDL2-2" in line}
    sdl = ctypes.CDLL(loaded.pop())
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
    stick = ctypes.c_void_p(sdl.SDL_JoystickOpen(sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)))

    def hold(left_x=0, left_y=0, right_y=0, left_trigger=-32768, right_trigger=-32768):
        for axis, value in enumerate((left_x, left_y, 0, right_y, left_trigger, right_trigger)):
            sdl.SDL_JoystickSetVirtualAxis(stick, axis, value)

    hold()
    step = person("gamepad", METAWORLD_DESCRIPTION, [0] * 4)
    assert step() == [0, 0, 0, 0]
    hold(left_x=32767, left_y=-32768, right_y=-32768, left_trigger=32767)  # This means right, forward, up and close.
    assert step() == [1, 1, 1, 1]
    step = person("gamepad", PUSHT_DESCRIPTION, [505, 100])
    assert step() == [512, 85]  # The target moves right as far as the bounds allow, and up the image.


def test_the_gamepad_drives_metaworld_and_pusht():
    environment = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1"}
    Process(_move_a_virtual_gamepad, env=environment).wait()


def test_a_person_records_with_redo_discard_and_end(display, tmp_path):
    namespace, root = fresh_namespace(), tmp_path / "dataset"
    flags = ["--robot.env.type=pusht", "--teleop.type=keyboard_ee", "--dataset.repo_id=test/person"]
    flags += [f"--dataset.root={root}", "--dataset.num_episodes=1", f"--namespace={namespace}"]
    process = start("record", *flags, env=display)
    with Probe(namespace) as probe:
        steps, seen = probe.collect(OBSERVATION), []
        for service in ("redo_episode", "discard_episode", "end_episode"):
            probe.until(lambda: steps and steps[-1].step >= 2 and steps[-1].episode_id not in dict(seen), timeout=180)
            seen.append((steps[-1].episode_id, steps[-1].key.episode_index))
            if service == "end_episode":
                xdotool(display, "keydown", "Right")
                probe.until(lambda: steps[-1].step >= 8)
            if service == "redo_episode":
                xdotool(display, "key", "r")  # This key calls the same service.
            else:
                assert probe.trigger(service).success
    process.wait()
    assert [index for _, index in seen] == [0, 0, 1] and [key.episode_index for key in keys(root)] == [1]
    assert Index.read(root).episodes[0].outcome == "ended"
    table = columns(open_dataset(root))
    assert table["action"][-1, 0] > table["action"][0, 0] and table["next.done"][-1]
