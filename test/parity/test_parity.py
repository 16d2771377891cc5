"""Scores and actions equal lerobot-eval's, on every benchmark of the manifest."""

import json
import shutil

import numpy as np
import pytest
from harness import PUSHT, ROOT, as_flags, drop_last_episode, episodes, essence, lerobot_eval, read_json, run

from lerobot_sim_ros.core.manifest import local_benchmarks


def assert_parity(ours, reference, same_sums=True):
    info, actions = reference
    ours_info = read_json(ours / "eval_info.json")
    played = episodes(ours)
    assert len(played) == len(actions) and len(np.unique(actions[0])) > 4  # Equal constants would prove nothing.
    for episode, expected in zip(played, actions, strict=True):
        assert episode.actions.tobytes() == expected.tobytes()
    entries = [entry for task in ours_info["per_task"] for entry in task["metrics"]["per_episode"]]
    width = played[0].actions.size // played[0].steps
    assert [entry.pop("steps") for entry in entries] == [len(expected) // width for expected in actions]

    def comparable(tree):
        if isinstance(tree, float) and not same_sums:  # lerobot also adds up the zeros of a finished row.
            return pytest.approx(tree, rel=1e-6)
        if isinstance(tree, dict):
            return {k: None if k in ("video_paths", "eval_s", "eval_ep_s") else comparable(v) for k, v in tree.items()}
        return [comparable(item) for item in tree] if isinstance(tree, list) else tree

    assert comparable(ours_info) == comparable(info)


@pytest.mark.parametrize("name", local_benchmarks())
@pytest.mark.long
def test_act_equals_lerobot_eval_and_its_bag_replays(name, checkpoint, tmp_path):
    entry = local_benchmarks()[name]
    several_tasks = "task_ids" in entry.smoke
    flags = [f"--env.type={name}", *as_flags("env.", entry.smoke), f"--rename_map={json.dumps(entry.rename_map)}"]
    flags += [
        f"--policy.path={checkpoint(name, rename_map=entry.rename_map, side=entry.smoke.get('observation_width'))}"
    ]
    flags += ["--eval.n_episodes=2", f"--eval.max_episode_steps={entry.max_episode_steps}"]
    ours = tmp_path / "ours"
    look = "--sim.look=lerobot_eval"
    run("eval", *flags, look, "--smoke=true", "--workers=1", f"--output_dir={ours}")
    metrics = read_json(ours / "metrics.json")
    assert metrics["smoke"] and metrics["benchmark"] == name
    (ROOT / "outputs/smoke" / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(ours / "metrics.json", ROOT / "outputs/smoke" / name)
    if entry.parity:  # lerobot-eval draws every frame, so this also shows that drawing on demand changes no action.
        assert_parity(ours, lerobot_eval(tmp_path / "theirs", *flags))
    assert all(episode.stats.rendered_steps == 1 + (episode.steps - 1) // 4 for episode in episodes(ours))
    assert metrics["provenance"]["renderers"][0] and (name == "pusht") == (
        metrics["provenance"]["renderers"] == ["pygame"]
    )
    assert "identical" in run("replay", ours / "bag", *["--episodes=1", "--task=libero_goal/7"] * several_tasks)
    if several_tasks:  # Run episode 1 with no episode before it.
        run("eval", *flags, look, "--shard=1/4", "--workers=1", f"--output_dir={tmp_path / 'alone'}")
        assert essence(tmp_path / "alone") == essence(ours)[1:2]


@pytest.mark.parametrize("name", ["pusht", "metaworld", "aloha"])
def test_diffusion_equals_rollout_seeded_for_each_episode(name, checkpoint, tmp_path):
    entry = local_benchmarks()[name]
    flags = [
        f"--env.type={name}",
        *as_flags("env.", entry.smoke),
        f"--policy.path={checkpoint(name, kind='diffusion')}",
    ]
    flags += ["--eval.n_episodes=2", f"--eval.max_episode_steps={entry.max_episode_steps}"]
    run("eval", *flags, "--workers=1", f"--output_dir={tmp_path / 'ours'}")
    assert_parity(tmp_path / "ours", lerobot_eval(tmp_path / "theirs", *flags, seed_each=True))
    assert all(episode.stats.rendered_steps < episode.steps for episode in episodes(tmp_path / "ours"))


IN_BATCHES = ["--eval.n_episodes=6", "--eval.batch_size=4"]
ONE_BATCH = "--workers=4"


def lerobot_eval_in_batches(output_dir, *flags):
    """Use async envs, since sync envs would share one GL context. Drop the episodes that only fill the last batch."""
    info, actions = lerobot_eval(output_dir, *flags, "--eval.use_async_envs=true")
    return info, actions[:6]


@pytest.fixture(scope="module")
def drawer_runs(checkpoint, tmp_path_factory):
    """Return the folders of our run and of lerobot-eval's, and the result of the latter.

    The policy sweeps forwards whatever it sees, which closes some drawers in time and others not.
    """
    pushing = checkpoint("metaworld", action_mean=(-2.0, -0.4, -0.28, -0.5), chunk_size=20, n_action_steps=14)
    flags = ["--env.type=metaworld", "--env.task=drawer-close-v3", f"--policy.path={pushing}"]
    flags += [*IN_BATCHES, "--eval.max_episode_steps=30"]
    ours, theirs = (tmp_path_factory.mktemp(name) for name in ("ours", "theirs"))
    run("eval", *flags, f"--output_dir={ours}")
    return ours, theirs, lerobot_eval_in_batches(theirs, *flags)


@pytest.mark.long
@pytest.mark.xdist_group("drawer_runs")
def test_a_batch_of_episodes_that_end_at_different_steps_equals_lerobot_eval(drawer_runs):
    ours, _, reference = drawer_runs
    # Of the first batch, some rows end before the last inference, which then runs with padding.
    first_batch = episodes(ours)[:4]
    assert {(episode.success, episode.steps <= 28) for episode in first_batch} >= {(True, True), (False, False)}
    assert_parity(ours, reference, same_sums=False)


@pytest.mark.xdist_group("drawer_runs")
def test_compare_reads_lerobot_evals_own_output(drawer_runs):
    ours, theirs, _ = drawer_runs
    solved, output = sum(episode.success for episode in episodes(ours)), run("compare", theirs, ours)
    assert 0 < solved < 6 and f"A: {solved}/6" in output and f"B: {solved}/6" in output
    assert "Succeeded in A only: 0" in output and "Succeeded in B only: 0" in output


@pytest.mark.long
def test_a_chained_task_equals_lerobot_eval_in_batches_in_a_shard_and_after_a_resume(checkpoint, tmp_path):
    """push-v3's first frame depends on the episode before in the same row."""
    flags = ["--env.type=metaworld", "--env.task=push-v3", f"--policy.path={checkpoint('metaworld')}"]
    flags += [*IN_BATCHES, "--eval.max_episode_steps=5"]
    whole, shard, fresh = (tmp_path / name for name in ("whole", "shard", "fresh"))
    run("eval", *flags, ONE_BATCH, f"--output_dir={whole}")
    assert_parity(whole, lerobot_eval_in_batches(tmp_path / "theirs", *flags))
    expected = essence(whole)
    run("eval", *flags, "--shard=1/2", ONE_BATCH, f"--output_dir={shard}")
    assert essence(shard) == expected[4:]
    drop_last_episode(whole)
    run("eval", *flags, "--resume=true", ONE_BATCH, f"--output_dir={whole}")
    assert essence(whole) == expected
    run("eval", *flags, "--seed=1004", "--eval.n_episodes=4", f"--output_dir={fresh}")
    # This shows that the order of the episodes matters.
    assert episodes(fresh)[0].actions.tobytes() != episodes(whole)[4].actions.tobytes()


def test_a_policy_with_memory_gets_every_frame(checkpoint, tmp_path):
    """It queues four actions like plain ACT, but each depends on every frame so far."""
    folder = shutil.copytree(checkpoint("pusht"), tmp_path / "policy")
    (folder / "config.json").write_text(json.dumps({**read_json(folder / "config.json"), "type": "remembering"}))
    flags = [*PUSHT, f"--policy.path={folder}", "--env.discover_packages_path=remembering_policy"]
    flags += ["--eval.n_episodes=2", "--eval.max_episode_steps=12"]
    run("eval", *flags, "--workers=1", f"--output_dir={tmp_path / 'ours'}")
    assert_parity(tmp_path / "ours", lerobot_eval(tmp_path / "theirs", *flags))
    assert [episode.stats.rendered_steps for episode in episodes(tmp_path / "ours")] == [12, 12]
