"""A benchmark's scenes are those that its name promises."""

import shutil

import pytest
from harness import ROOT, elsewhere, run

from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.records import Cell, EpisodeKey
from lerobot_sim_ros.core.errors import Refused
from lerobot_sim_ros.jobs.recording_targets import RecordingTargets
from lerobot_sim_ros.sim.benchmarks import adapter_for, recording_defaults
from lerobot_sim_ros.sim.opening import open_simulator

STORED = ROOT / "test/stored/format_4"
LIBERO = ["--env.type=libero", "--env.task=libero_object", "--env.task_ids=[5]", "--agent=random"]
LIBERO += ["--env.observation_height=64", "--env.observation_width=64"]


def _floor(*flags):
    simulator = open_simulator(resolve_eval(parse(EVAL, [*LIBERO, *flags])).benchmark.simulator)
    image = simulator.reset(EpisodeKey("libero_object", 5, 0, 1000), True).images["observation.images.image"]
    return image[-8:].mean(), simulator.description.to_json()["settings"].get("look")


def test_liberos_floor_is_as_bright_as_in_its_demonstrations_and_an_older_run_keeps_its_look(tmp_path):
    folder = shutil.copytree(STORED / "libero", tmp_path / "out")
    (bright, look), (dark, old_look) = elsewhere(_floor), elsewhere(_floor, "--resume=true", f"--output_dir={folder}")
    assert (look, old_look) == ("demonstrations", None)
    assert bright > 1.2 * dark, (bright, dark)


def test_an_older_run_with_noise_on_alohas_grippers_replays_and_resumes_with_it(tmp_path):
    folder = shutil.copytree(STORED / "aloha_noise", tmp_path / "out")
    assert "identical: 1 episodes" in run("replay", folder)
    flags = ["--env.type=aloha", "--agent=random", "--resume=true", f"--output_dir={folder}"]
    assert resolve_eval(parse(EVAL, flags)).benchmark.simulator.components == {}


def test_robomme_has_one_scene_for_each_task_id_and_records_no_test_scene():
    adapter = adapter_for({"type": "robomme", "kwargs": {}})
    assert "ignores the seed" in adapter.repeated_starts(2) and not adapter.repeated_starts(1)
    assert recording_defaults("robomme") == {"dataset_split": "train"}


def test_a_recording_stops_when_it_has_used_up_the_stored_starts():
    starts = adapter_for({"type": "libero", "kwargs": {}}).stored_starts

    def keys(count):
        cells = [Cell("", "", 0.0, "")]
        return RecordingTargets([("a", 0)], cells, 0, [], lambda key: key.episode_index < 48, 9, starts).first_keys(
            count
        )

    assert [key.episode_index for key in keys(2)] == [48, 49]
    with pytest.raises(Refused, match="50 stored start state"):
        keys(3)
