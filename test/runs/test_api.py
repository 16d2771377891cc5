"""The Python API, called in the tests' own process unless a fresh one is what matters."""

import io
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import psutil
import pytest
import torch
from dataset_checks import columns, open_dataset
from harness import ROOT, STORED, command, episodes, essence, journaled, read_json, scores

import lerobot_sim_ros as api

SHORT = {"env.type": "pusht", "eval": {"n_episodes": 2, "max_episode_steps": 6}}


class Wanderer:
    """Answers with chunks of three, from the global generators."""

    def __init__(self, pause_s=0):
        self.keys, self.observations, self.chunks, self.pause_s = [], [], [], pause_s

    def reset(self, key):
        self.keys.append(key)

    def act(self, observation):
        time.sleep(self.pause_s)
        self.observations.append(observation)
        chunk = 200 + 50 * torch.rand(3, 2, requires_grad=True) + np.random.rand() + random.random()
        self.chunks.append(chunk.detach().numpy())
        return chunk


class Answering:
    needs_images = False

    def __init__(self, answer):
        self.answer, self.index = answer, None

    def reset(self, key):
        self.index = key.episode_index

    def act(self, observation):
        assert "observation.image" not in observation
        return self.answer() if self.index else [256, 256]


def children():
    return set(psutil.Process().children(recursive=True))


def test_an_object_drives_and_a_second_call_gives_the_same_episodes(tmp_path):
    agent, before, output = Wanderer(), children(), io.StringIO()
    with redirect_stdout(output), redirect_stderr(io.StringIO()):
        results = api.evaluate({**SHORT, "output_dir": tmp_path / "a", "videos": np.int64(1)}, agent=agent)
    assert "overall" in output.getvalue() and children() <= before
    assert [key.seed for key in agent.keys] == [episode.seed for episode in results.episodes] == [1000, 1001]
    first = agent.observations[0]
    assert {name: (first[name].shape, first[name].dtype) for name in first.keys() - {"task"}} == {
        "observation.image": ((96, 96, 3), np.uint8),
        "observation.state": ((2,), np.float32),
    }
    assert first["task"] == results.episodes[0].task != "" and first["observation.image"].flags.writeable
    assert np.concatenate([e.actions for e in episodes(tmp_path / "a")]).tolist() == np.ravel(agent.chunks).tolist()
    assert [(episode.steps, bool(episode.video)) for episode in results.episodes] == [(6, True), (6, False)]
    assert results.episodes[0].video.is_file() and results == api.load_results(tmp_path / "a")
    assert results.pc_success == read_json(tmp_path / "a/eval_info.json")["overall"]["pc_success"]
    with ThreadPoolExecutor() as threads:
        again, _ = threads.map(lambda name: api.evaluate({**SHORT, "output_dir": tmp_path / name}, Wanderer(0.5)), "bc")
    assert essence(tmp_path / "a") == essence(tmp_path / "b") == essence(tmp_path / "c")
    with pytest.raises(api.UsageError, match=r"already holds results\. Choose a different"):
        api.evaluate({**SHORT, "output_dir": tmp_path / "a"}, agent)
    assert (api.compare(results, again.folder).pairs, api.compare(results, again).p_value) == (2, 1.0)


SCRIPT = """
import os, random, signal, sys
import numpy as np

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return dict(os.environ), handlers, random.getstate(), np.random.get_state()[1].tolist(), list(sys.path)

class Agent:
    def reset(self, key): pass
    def act(self, observation): return np.random.uniform(0, 512, 2) + random.random()

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
before = state()
import lerobot_sim_ros
assert "lerobot" not in sys.modules
settings = {"env.type": "pusht", "eval.n_episodes": 1, "eval.max_episode_steps": 3}
results = [lerobot_sim_ros.evaluate(settings, Agent()), lerobot_sim_ros.evaluate({**settings, "agent": "random"})]
assert lerobot_sim_ros.replay(results[0].folder).n_steps == 3 and lerobot_sim_ros.compare(*results).pairs == 1
assert state() == before and not {"torch", "rclpy", "gym_pusht"} & set(sys.modules)
print("as it was")
"""


def test_a_script_without_a_main_guard_is_left_as_it_was(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    script = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert script.stdout.count("as it was") == 1, script.stderr
    assert len(list(tmp_path.glob("outputs/eval/*/*/eval_info.json"))) == 2


def load(folder):
    from lerobot.configs import PreTrainedConfig
    from lerobot.policies import get_policy_class, make_pre_post_processors

    config = PreTrainedConfig.from_pretrained(folder)
    before, after = make_pre_post_processors(config, folder)
    return get_policy_class(config.type).from_pretrained(folder), {"preprocessor": before, "postprocessor": after}


def test_a_policy_in_memory_has_the_episodes_of_its_checkpoint(pusht_run, checkpoint, tmp_path):
    policy, processors = load(checkpoint("pusht", kind="diffusion"))
    policy.train()
    next(policy.diffusion.children()).eval()
    modes, generator = [module.training for module in policy.modules()], torch.get_rng_state()
    settings = {"env.type": "pusht", "eval.n_episodes": 6, "eval.max_episode_steps": 24, "output_dir": tmp_path}
    with torch.autocast("cpu"):
        results = api.evaluate(settings, torch.nn.DataParallel(policy), **processors)
    assert results.metrics["provenance"]["torch_threads"] == torch.get_num_threads()
    assert essence(tmp_path) == essence(pusht_run[1]) and scores(tmp_path) == scores(pusht_run[1])
    assert [module.training for module in policy.modules()] == modes and torch.equal(torch.get_rng_state(), generator)


def test_a_policy_in_memory_is_checked_like_a_checkpoint(checkpoint, tmp_path):
    policy, processors = load(checkpoint("metaworld", kind="diffusion"))
    with pytest.raises(api.UsageError, match="needs its two processors"):
        api.evaluate(SHORT, policy)
    with pytest.raises(api.UsageError, match="Swap the two"):
        api.evaluate(SHORT, policy, preprocessor=processors["postprocessor"], postprocessor=processors["preprocessor"])
    with pytest.raises(api.UsageError, match="does not fit pusht"):
        api.evaluate({**SHORT, "output_dir": tmp_path}, policy, **processors)


@pytest.mark.parametrize(
    ("settings", "agent", "expected"),
    [
        ("env.type=pusht", None, "must be a mapping"),
        ({**SHORT, "eval.n_episode": 1}, None, "Did you mean --eval.n_episodes"),
        (SHORT, None, "Choose the agent with exactly one of"),
        (SHORT, "random", "agent is a str"),
        (SHORT, Wanderer, "Pass an instance"),
        ({**SHORT, "agent": "random"}, Wanderer(), "cannot choose or adjust another"),
        ({**SHORT, "workers": 2}, Wanderer(), "needs an agent for each sim"),
        ({**SHORT, "resume": True}, Wanderer(), "cannot be used with an agent in memory"),
        ({**SHORT, "shard": "0/2"}, Wanderer(), "cannot be used with an agent in memory"),
    ],
)
def test_wrong_calls(settings, agent, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.UsageError, match=expected):
        api.evaluate(settings, agent)
    assert not list(tmp_path.iterdir())


def raising(error):
    def answer():
        raise error

    return answer


@pytest.mark.parametrize(
    ("answer", "error", "expected"),
    [
        (raising(ZeroDivisionError("mine")), ZeroDivisionError, "^mine$"),
        (raising(KeyboardInterrupt("stop")), KeyboardInterrupt, "stop"),
        (lambda: np.zeros((1, 4, 2)), api.RunError, r"\(steps, 2\), but returned shape \(1, 4, 2\)"),
        (lambda: np.zeros(3), api.RunError, "has 3 components"),
        (lambda: ["1", "2"], api.RunError, r"but returned \['1', '2'\]"),
    ],
)
def test_an_agents_fault_is_raised_and_finished_episodes_are_kept(answer, error, expected, tmp_path, capsys):
    before = children()
    with pytest.raises(error, match=expected) as raised:
        api.evaluate({**SHORT, "output_dir": tmp_path}, Answering(answer))
    said = capsys.readouterr().err + str(raised.value)
    assert "1 finished episodes are kept" in said and "--resume" not in said and "again" not in said
    assert journaled(tmp_path) == 1 and children() <= before


def test_a_missed_gate_raises_after_the_results_are_written(tmp_path):
    with pytest.raises(api.RunError, match="below --fail_below=50"):
        api.evaluate({**SHORT, "agent": "random", "sim.latency_ms": (100, 0), "fail_below": 50, "output_dir": tmp_path})
    results = api.load_results(tmp_path)
    assert list(results.by_latency) == [100, 0] and results.episodes == results.by_latency[100].episodes
    assert [episode.key.latency_ms for episode in results.by_latency[0].episodes] == [0, 0]
    assert "Smoke run" in results.caveats[0] and api.compare(results, results.by_latency[100]).pairs == 2
    with pytest.raises(api.UsageError, match=r"latency_ms: A has 100\.0, but B has 0\.0"):
        api.compare(results, results.by_latency[0])


@pytest.mark.parametrize("version", ["format_1", "format_2"])
def test_stored_results_load_and_replay(version, tmp_path):
    results = api.load_results(STORED / version / "eval")
    assert (results.n_episodes, [episode.steps for episode in results.episodes]) == (2, [5, 5])
    replayed = api.replay(results, {"video": tmp_path, "episodes": [1]})
    assert (replayed.n_episodes, replayed.n_checked, replayed.videos) == (1, 1, tuple(tmp_path.glob("*/*.mp4")))


@pytest.mark.long
def test_the_training_loop_example(tmp_path):
    output = command(sys.executable, ROOT / "examples/training_loop.py", env={"TMPDIR": str(tmp_path)}).wait()
    (folder,) = tmp_path.glob("training_loop_*")
    early, late = (episodes(folder / name) for name in ("step_10", "step_20"))
    assert "last against first" in output and [episode.steps for episode in early + late] == [40] * 6
    assert early[0].actions.tolist() != late[0].actions.tolist()  # Each call saw the weights of its moment.
    assert read_json(folder / "step_20/metrics.json")["settings"]["agent"] == {"kind": "policy_in_memory"}
    rows = columns(open_dataset(folder / "data"))
    assert np.allclose(rows["action"], rows["observation.state"] + np.clip(256 - rows["observation.state"], -10, 10))
