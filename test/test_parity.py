"""Scores and actions equal lerobot-eval's, on every benchmark of the manifest."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from harness import PUSHT, ROOT, Process, as_flags, drop_last_episode, episodes, essence, lerobot_eval, read_json, run

from lerobot_sim_ros.core.manifest import local_benchmarks


def assert_parity(ours, reference):
    info, actions = reference
    ours_info = read_json(ours / "eval_info.json")
    played = episodes(ours)
    assert len(played) == len(actions) and len(np.unique(actions[0])) > 4  # equal constants would prove nothing
    for episode, expected in zip(played, actions, strict=True):
        assert episode.actions.tobytes() == expected.tobytes()
    entries = [entry for task in ours_info["per_task"] for entry in task["metrics"]["per_episode"]]
    width = played[0].actions.size // played[0].steps
    assert [entry.pop("steps") for entry in entries] == [len(expected) // width for expected in actions]

    def comparable(tree):
        if isinstance(tree, dict):
            return {k: None if k in ("video_paths", "eval_s", "eval_ep_s") else comparable(v) for k, v in tree.items()}
        return [comparable(item) for item in tree] if isinstance(tree, list) else tree

    assert comparable(ours_info) == comparable(info)


@pytest.mark.parametrize("name", local_benchmarks())
def test_act_equals_lerobot_eval_and_its_bag_replays(name, checkpoint, tmp_path):
    entry = local_benchmarks()[name]
    several_tasks = "task_ids" in entry.smoke
    flags = [f"--env.type={name}", *as_flags("env.", entry.smoke), f"--rename_map={json.dumps(entry.rename_map)}"]
    flags += [
        f"--policy.path={checkpoint(name, rename_map=entry.rename_map, side=entry.smoke.get('observation_width'))}"
    ]
    flags += [f"--eval.n_episodes={3 if several_tasks else 2}", f"--eval.max_episode_steps={entry.max_episode_steps}"]
    ours = tmp_path / "ours"
    run("eval", *flags, "--smoke=true", "--workers=1", f"--output_dir={ours}")
    metrics = read_json(ours / "metrics.json")
    assert metrics["smoke"] and metrics["benchmark"] == name
    (ROOT / "outputs/smoke" / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(ours / "metrics.json", ROOT / "outputs/smoke" / name)
    if entry.parity:  # lerobot-eval draws every frame, so this also shows that drawing on demand changes no action
        assert_parity(ours, lerobot_eval(tmp_path / "theirs", *flags))
    assert all(episode.stats.rendered_steps == 1 + episode.steps // 4 for episode in episodes(ours))
    assert "identical" in run("replay", ours / "bag", *["--episodes=1", "--task=libero_goal/7"] * several_tasks)
    if several_tasks:  # episode 2 with nothing before it
        run("eval", *flags, "--shard=2/6", "--workers=1", f"--output_dir={tmp_path / 'alone'}")
        assert essence(tmp_path / "alone") == essence(ours)[2:3]


@pytest.mark.parametrize("name", ["pusht", "metaworld", "aloha"])
def test_diffusion_equals_rollout_seeded_for_each_episode(name, checkpoint, tmp_path):
    entry = local_benchmarks()[name]
    flags = [
        f"--env.type={name}",
        *as_flags("env.", entry.smoke),
        f"--policy.path={checkpoint(name, kind='diffusion')}",
    ]
    flags += ["--eval.n_episodes=2", f"--eval.max_episode_steps={entry.max_episode_steps}"]
    run("eval", *flags, f"--output_dir={tmp_path / 'ours'}")
    assert_parity(tmp_path / "ours", lerobot_eval(tmp_path / "theirs", *flags, seed_each=True))
    assert all(episode.stats.rendered_steps < episode.steps for episode in episodes(tmp_path / "ours"))


def test_episodes_that_succeed_early_beside_ones_that_fail_equal_lerobot_eval(checkpoint, tmp_path):
    """The policy sweeps forwards whatever it sees, which closes some drawers in time and others not."""
    pushing = checkpoint("metaworld", action_mean=(-2.0, -0.4, -0.28, -0.5), chunk_size=20, n_action_steps=20)
    flags = ["--env.type=metaworld", "--env.task=drawer-close-v3", f"--policy.path={pushing}"]
    flags += ["--eval.n_episodes=3", "--eval.max_episode_steps=34"]
    run("eval", *flags, f"--output_dir={tmp_path / 'ours'}")
    assert {(episode.success, episode.steps < 34) for episode in episodes(tmp_path / "ours")} == {
        (True, True),
        (False, False),
    }
    assert_parity(tmp_path / "ours", lerobot_eval(tmp_path / "theirs", *flags))


def test_a_chained_task_equals_lerobot_eval_in_a_shard_and_after_a_resume(checkpoint, tmp_path):
    """push-v3's first frame depends on the episode before. The tests above show that these runs are lerobot-eval's."""
    flags = ["eval", "--env.type=metaworld", "--env.task=push-v3", "--eval.n_episodes=2", "--eval.max_episode_steps=10"]
    flags += [f"--policy.path={checkpoint('metaworld', kind='diffusion')}", "--workers=1"]
    whole, shard, fresh = (tmp_path / name for name in ("whole", "shard", "fresh"))
    run(*flags, f"--output_dir={whole}")
    expected = essence(whole)
    run(*flags, "--shard=1/2", f"--output_dir={shard}")
    assert essence(shard) == expected[1:]
    drop_last_episode(whole)
    run(*flags, "--resume=true", f"--output_dir={whole}")
    assert essence(whole) == expected
    run(*flags, "--seed=1001", "--eval.n_episodes=1", f"--output_dir={fresh}")
    assert episodes(fresh)[0].actions.tobytes() != episodes(whole)[1].actions.tobytes()  # so the order does matter


def test_a_policy_with_memory_gets_every_frame(checkpoint, tmp_path):
    """It queues four actions like plain ACT, but each depends on every frame so far."""
    folder = shutil.copytree(checkpoint("pusht"), tmp_path / "policy")
    (folder / "config.json").write_text(json.dumps({**read_json(folder / "config.json"), "type": "remembering"}))
    flags = [*PUSHT, f"--policy.path={folder}", "--env.discover_packages_path=remembering_policy"]
    flags += ["--eval.n_episodes=2", "--eval.max_episode_steps=12"]
    run("eval", *flags, f"--output_dir={tmp_path / 'ours'}")
    assert_parity(tmp_path / "ours", lerobot_eval(tmp_path / "theirs", *flags))
    assert [episode.stats.rendered_steps for episode in episodes(tmp_path / "ours")] == [13, 13]


def _drive_two_sims_from_one_process(flags, expected):
    from lerobot_sim_ros.cli.commands import EVAL
    from lerobot_sim_ros.cli.flags import parse
    from lerobot_sim_ros.cli.resolve import resolve_eval
    from lerobot_sim_ros.core.records import Observation
    from lerobot_sim_ros.sim.simulator import open_simulator

    spec = resolve_eval(parse(EVAL, flags))
    sims = [open_simulator(spec.benchmark.simulator) for _ in expected]
    agents = spec.agent.make(sims[0].description, 2)
    assert all(a is b for a, b in zip(*(agent.policy.parameters() for agent in agents), strict=True))
    applied, latest = [[], []], []
    for agent, sim, episode in zip(agents, sims, expected, strict=True):
        agent.reset(episode.key)
        latest.append(Observation("", episode.key, 0, sim.reset(episode.key, True)))
    while len(applied[0]) < expected[0].steps:
        for i in (0, 1):
            for action in agents[i].act(latest[i]).actions:
                applied[i].append(action)
                latest[i] = replace(latest[i], time_step=sims[i].step(action, True))
    for actions, episode in zip(applied, expected, strict=True):
        assert np.ravel(actions[: episode.steps]).tobytes() == episode.actions.tobytes()


def test_agents_that_share_weights_keep_their_own_history_and_random_state(pusht_run):
    flags, folder = pusht_run
    Process(_drive_two_sims_from_one_process, flags, episodes(folder)[:2]).wait()
