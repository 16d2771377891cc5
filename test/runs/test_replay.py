"""`replay`: checking, filming, converting and playing. test_parity.py replays each benchmark's bag."""

import json
import signal
import sys

import av
import pytest
from dataset_checks import assert_same_dataset, keys, open_dataset
from harness import ARM, episodes, fresh_namespace, run, start
from probe import Probe
from rclpy.serialization import deserialize_message, serialize_message

from lerobot_sim_ros import msg
from lerobot_sim_ros.ros.node import OBSERVATION
from lerobot_sim_ros.storage.bags.reader import BagReader, RawMessage
from lerobot_sim_ros.storage.bags.writer import McapFile
from lerobot_sim_ros.storage.datasets.layout import Index


def edited(source, target, edit):
    """A copy of a bag. `edit` may change each message, or return False to drop it."""

    def messages():
        for raw in BagReader(source).messages():
            message = deserialize_message(raw.data, getattr(msg, raw.type.rpartition("/")[2]))
            if edit(message) is not False:
                yield RawMessage(raw.topic, raw.type, raw.time_ns, serialize_message(message))

    McapFile(target, messages()).close()
    return target


def test_one_changed_action_is_reported_at_its_own_step(pusht_run, tmp_path):
    def edit(message):
        if isinstance(message, msg.Episode) and message.key.episode_index == 3:
            message.actions[2 * 17] += 0.5

    bag = edited(pusht_run[1], tmp_path / "changed.mcap", edit)
    output = run("replay", bag, code=1)
    assert "episode 3 (seed 1003) differs at step 17" in output and "action was changed" in output
    assert "identical: 4 episodes" in run("replay", bag, "--episodes=0-2,5", "--task=PushT-v0/0")
    assert "PushT-v0/0" in run("replay", bag, "--task=other", code=2)


def test_another_version_is_named_as_the_likely_cause(pusht_run, tmp_path):
    def edit(message):
        if isinstance(message, msg.SimDescription):
            message.versions_json = json.dumps({**json.loads(message.versions_json), "pymunk": "6.0.0"})
        else:
            message.digests[5] += 1

    output = run("replay", edited(pusht_run[1], tmp_path / "old.mcap", edit), code=1)
    assert 'pymunk: the recording has "6.0.0", but this replay has' in output


@pytest.mark.parametrize(
    "change",
    [
        {"sim": {"type": "gym", "task": "x", "kwargs": {"gym_id": "planted:gym_pusht/PushT-v0"}}},
        {"sim": {"type": "gym", "task": "x", "kwargs": {"gym_id": "planted/Env-v0"}}},
        {"sim": {"type": "envhub", "task": "", "kwargs": {"hub_path": ".:planted.py", "trust_remote_code": True}}},
        {"plugins": ["planted"], "server": {"endpoint": "tcp/127.0.0.1:9"}},
    ],
)
def test_a_bag_is_data(change, pusht_run, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    def edit(message):
        if isinstance(message, msg.SimDescription):
            message.settings_json = json.dumps({**json.loads(message.settings_json), **change})

    output = run("replay", edited(pusht_run[1], tmp_path / "bag.mcap", edit), code=2 if "sim" in change else 0)
    assert ("Pass the --env.* flags" if "sim" in change else "identical") in output
    assert not (tmp_path / "ran").exists()


def test_a_users_benchmark_replays_with_its_flags_and_films_its_failures(tmp_path):
    flags = [*ARM, "--agent=expert", "--eval.n_episodes=5", "--eval.max_episode_steps=5"]
    run("eval", *flags, "--workers=1", f"--output_dir={tmp_path}")
    failures = [episode for episode in episodes(tmp_path) if not episode.success]
    assert "not a built-in benchmark" in run("replay", tmp_path / "bag", code=2)
    run("replay", tmp_path / "bag", *ARM, "--episodes=failures", f"--video={tmp_path / 'films'}")
    films = sorted(tmp_path.glob("films/*/*"))
    assert 0 < len(failures) < 5
    assert [film.name for film in films] == [f"eval_episode_{e.key.episode_index}.mp4" for e in failures]
    with av.open(films[0]) as video:
        assert len(list(video.decode(video=0))) == 6


def test_a_full_bag_becomes_the_live_dataset_without_a_simulator(pusht_recording, tmp_path):
    _, live = pusht_recording
    flags = ["--dataset.repo_id=test/push", f"--dataset.root={tmp_path}"]
    assert "4 episodes from stored frames" in run("replay", live.with_name("dataset_bag"), *flags, before=_no_simulator)
    assert_same_dataset(tmp_path, live)
    assert Index.read(tmp_path).episodes[0].agent == {"kind": "random"}


def _no_simulator():
    sys.modules["lerobot_sim_ros.sim.simulator"] = None


def test_a_gap_is_filled_by_simulating_again(pusht_recording, tmp_path):
    def edit(message):
        return not (isinstance(message, msg.Observation) and (message.key.episode_index, message.step) == (1, 9))

    _, live = pusht_recording
    bag = edited(live.with_name("dataset_bag"), tmp_path / "gap.mcap", edit)
    output = run("replay", bag, "--dataset.repo_id=test/push", f"--dataset.root={tmp_path / 'dataset'}")
    assert "3 episodes from stored frames; 1 simulated again" in output
    assert_same_dataset(tmp_path / "dataset", live)


def test_a_recorder_fed_by_playback_writes_whole_episodes_and_reports_the_rest(pusht_recording, tmp_path):
    _, live = pusht_recording
    namespace, bag = fresh_namespace(), live.with_name("dataset_bag")
    recorder = start("record", f"--attach={namespace}", "--dataset.repo_id=test/push", f"--dataset.root={tmp_path}")
    recorder.until(lambda: "Waiting" in recorder.output)
    play = ["replay", bag, "--play=true", f"--namespace={namespace}"]
    run(*play, "--episodes=0", "--rate=3")
    recorder.until(lambda: ": saved" in recorder.output)
    (node,) = recorder.nodes()
    with Probe(namespace) as probe:
        steps = probe.collect(OBSERVATION)
        player = start(*play, "--episodes=1-3", "--rate=3")
        probe.until(lambda: len(steps) > 15)
        node.suspend()
    player.wait()  # A stopped recorder slows nothing.
    node.resume()
    recorder.signal(signal.SIGINT)
    assert "episode 1 (seed 1000001): arrived incomplete" in recorder.wait()
    saved = keys(tmp_path)
    assert saved[0].episode_index == 0 and len(saved) < 4 and len(open_dataset(tmp_path)) == 40 * len(saved)
    assert "identical" in run("replay", f"--dataset.root={tmp_path}")
