"""One PushT evaluation runs from start to finish and replays. `make test-quick` runs this after the unit tests."""

from harness import episodes, read_json, run


def test_a_checkpoint_is_scored_on_pusht_and_its_bag_replays(pusht_run):
    _, folder = pusht_run
    assert [(episode.key.seed, episode.steps) for episode in episodes(folder)] == [(1000 + k, 24) for k in range(6)]
    assert read_json(folder / "eval_info.json")["overall"]["n_episodes"] == 6 and (folder / "report.html").exists()
    assert "identical: 6 episodes, 144 steps" in run("replay", folder)
