"""A benchmark's scenes are those that its name promises."""

import shutil

import pytest
from harness import STORED, elsewhere, run

from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.sim.opening import open_simulator

LIBERO = ["--env.type=libero", "--env.task=libero_object", "--env.task_ids=[5]", "--agent=random"]
LIBERO += ["--env.observation_height=64", "--env.observation_width=64"]


def _floor(*flags):
    simulator = open_simulator(resolve_eval(parse(EVAL, [*LIBERO, *flags])).benchmark.simulator)
    image = simulator.reset(EpisodeKey("libero_object", 5, 0, 1000), True).images["observation.images.image"]
    return image[-8:].mean(), simulator.description.to_json()["settings"].get("look")


@pytest.mark.long
def test_liberos_floor_is_as_bright_as_in_its_demonstrations_and_an_older_run_keeps_its_look(tmp_path):
    folder = shutil.copytree(STORED / "format_4/libero", tmp_path / "out")
    (bright, look), (dark, old_look) = elsewhere(_floor), elsewhere(_floor, "--resume=true", f"--output_dir={folder}")
    assert (look, old_look) == ("demonstrations", None)
    assert bright > 1.2 * dark, (bright, dark)


def test_an_older_run_with_noise_on_alohas_grippers_replays_and_resumes_with_it(tmp_path):
    folder = shutil.copytree(STORED / "format_4/aloha_noise", tmp_path / "out")
    assert "identical: 1 episodes" in run("replay", folder)
    flags = ["--env.type=aloha", "--agent=random", "--resume=true", f"--output_dir={folder}"]
    assert resolve_eval(parse(EVAL, flags)).benchmark.simulator.components == {}
