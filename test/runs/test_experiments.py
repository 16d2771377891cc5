"""Several agents and conditions in one run."""

import csv

import pytest
from harness import (
    IN_PAIRS,
    NOISY,
    PUSHT,
    cells,
    episodes,
    essence,
    files,
    journaled,
    read_json,
    run,
    start,
    training_run,
)

import lerobot_sim_ros as api
from lerobot_sim_ros.core.episode.records import Cell

LOTTERY = ["--env.type=lottery", "--env.discover_packages_path=lottery", "--torch_threads=1"]


def test_each_cell_is_the_run_of_that_agent_and_condition_alone(grid, train, tmp_path):
    whole = essence(grid[1])
    assert len({row[2] for row in whole}) == len(whole) == 24
    for name, condition, latency in (("999", NOISY, 0), ("1000", "nominal", 200)):
        flags = [f"--policy.path={train / 'checkpoints' / name}", f"--sim.latency_ms={latency}"]
        flags += [f"--sim.conditions={condition}"] * (condition != "nominal")
        run("eval", *IN_PAIRS, *flags, "--eval.n_episodes=3", f"--output_dir={tmp_path / name}")
        alone = essence(tmp_path / name)
        cell = alone[0][0].cell._replace(agent=name)
        assert [(key.in_cell(cell), *rest) for key, *rest in alone] == [row for row in whole if row[0].cell == cell]
        (listed,) = [
            x for x in cells(grid[1]) if (x["agent"], x["condition"], x["latency_ms"]) == (name, condition, latency)
        ]
        own = read_json(grid[1] / listed["folder"] / "eval_info.json")
        assert own["per_task"] == read_json(tmp_path / name / "eval_info.json")["per_task"]
    assert [(x["agent"], x["training_step"]) for x in cells(grid[1])[::4]] == [("999", 999), ("1000", 1000)]
    assert '"condition"' not in (tmp_path / "1000/journal.jsonl").read_text() and not (tmp_path / "1000/cells").exists()


def test_a_run_grows_along_every_axis_and_keeps_what_it_has(grid, train, tmp_path):
    flags, whole = grid
    rest = ["--resume=true", "--bag=full", f"--output_dir={tmp_path}"]
    run(
        "eval",
        *IN_PAIRS,
        f"--policy.path={train / 'checkpoints/last'}",
        "--eval.n_episodes=2",
        "--sim.latency_ms=200",
        *rest,
    )
    first = {episode.episode_id for episode in episodes(tmp_path)}
    run("eval", *flags, *rest)
    assert essence(tmp_path) == essence(whole) and cells(tmp_path) == cells(whole)
    assert first < {episode.episode_id for episode in episodes(tmp_path)} and journaled(tmp_path) == 24
    assert "identical: 3 episodes" in run("replay", tmp_path, "--agent=1000", "--condition=nominal", "--latency_ms=200")
    before = files(tmp_path)
    output = run("eval", *IN_PAIRS, f"--policy.path={train / 'checkpoints/999'}", "--eval.n_episodes=2", *rest, code=2)
    dropped = ["agent 1000 is left out", "training step 1000", "n_episodes: the stored run has 3"]
    assert all(part in output for part in (*dropped, "conditions: ", "latencies_ms: ")), output
    assert files(tmp_path) == before


def test_replay_the_api_and_the_spreadsheet_know_the_cells(grid, tmp_path):
    results = api.load_results(grid[1])
    cell = results.cell(agent="1000", condition="image_noise:2+state_noise:3", latency_ms=200)
    assert cell == results.cells[-1] == api.load_results(grid[1] / cells(grid[1])[-1]["folder"])
    assert api.load_results(results.cells[0].folder) == results.cells[0] and cell.run_folder == results.folder
    assert results.episodes == results.cells[0].episodes and list(results.by_latency) == [0, 200]
    assert [episode.key for episode in cell.episodes] == [episode.key for episode in episodes(grid[1])[-3:]]
    (video,) = api.replay(cell, {"episodes": 1, "video": tmp_path}).videos
    assert video.name == "eval_episode_1_1000_image_noise_2+state_noise_3_200ms.mp4"
    compared = run("compare", grid[1], cell.folder.with_name("1000_nominal_0ms"))
    assert compared.count("nominal: A (") == 2 and compared.count("_noise_3_0ms") == 2 and "Not compared" in compared
    assert "Its agents: 1000, 999" in run("replay", grid[1], "--agent=99", "--episodes=failures", code=2)
    with (grid[1] / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        *_, last = rows = list(csv.DictReader(file))
    assert len(rows) == 24 and (last["agent"], last["condition"], last["seed"]) == ("1000", NOISY, "1002")
    assert float(last["sum_reward"]) == cell.episodes[-1].sum_reward


def test_every_checkpoint_is_checked_before_the_first_episode(checkpoint, tmp_path):
    flags = [
        f"--policy.path=[{checkpoint('pusht')}, '{checkpoint('pusht', side=64)}']",
        f"--output_dir={tmp_path / 'out'}",
    ]
    assert f"{checkpoint('pusht', side=64).name}: " in run("eval", *PUSHT, *flags, "--workers=1", code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_memory_does_not_grow_with_the_number_of_checkpoints(workers, checkpoint, tmp_path):
    train = training_run(tmp_path / "train", {str(step): checkpoint("pusht") for step in range(6)})
    flags = [
        f"--policy.path={train}",
        "--eval.n_episodes=2",
        f"--workers={workers}",
        f"--output_dir={tmp_path / 'out'}",
    ]
    process, sizes = start("eval", *LOTTERY, *flags), []
    for done in (2, 10):
        process.until(lambda done=done: journaled(tmp_path / "out") > done)
        (node,) = process.nodes("policy")
        assert len(node.children()) <= workers
        sizes.append(node.memory_info().rss)
    process.wait()
    assert sizes[1] - sizes[0] < 2 * (checkpoint("pusht") / "model.safetensors").stat().st_size


@pytest.mark.long
def test_stopping_early(checkpoint, tmp_path):
    means = {"100": 1000.0, "200": 9500.0, "300": 5000.0}  # A mean of 10,000 always succeeds.
    train = training_run(
        tmp_path / "train", {x: checkpoint("pusht", action_mean=[mean, 0.0]) for x, mean in means.items()}
    )
    flags = [
        "eval",
        *LOTTERY,
        f"--policy.path={train}",
        "--eval.n_episodes=40",
        "--sim.conditions=nominal,image_noise:1",
    ]
    stopping = [*flags, "--eval.stop_early=true", "--fail_below=70"]
    assert "cannot be used with --shard" in run(*stopping, "--shard=0/2", f"--output_dir={tmp_path / 'no'}", code=2)
    output = run(*stopping, "--workers=2", f"--output_dir={tmp_path / 'out'}")
    metrics, results = read_json(tmp_path / "out/metrics.json"), api.load_results(tmp_path / "out")
    early, late = metrics["stop_early"]["dropped"]
    assert (early["agent"], late["agent"], late["worse_than"], results.best.agent) == ("100", "300", "200", "200")
    assert [x.n_episodes for x in results.cells[::2]] == [early["after"], late["after"], late["after"]]
    assert journaled(tmp_path / "out") == sum(x.n_episodes for x in results.cells) and late["after"] < 40
    assert all(x.stopped_early for x in results.cells) and "stopped early, so biased" in output
    pair = [tmp_path / "out" / cell["folder"] for cell in metrics["cells"][2::-2]]
    assert "Sequential test" in run("compare", *pair, code=1)

    output = run(*flags, "--fail_below=70", "--workers=1", "--resume=true", f"--output_dir={tmp_path / 'out'}", code=1)
    assert "for 300 under image_noise:1" in output and "for 200 under" not in output.splitlines()[-1]
    whole = api.load_results(tmp_path / "out")
    assert not any(x.stopped_early for x in whole.cells) and {x.n_episodes for x in whole.cells} == {40}
    difference = whole.metrics["cells"][2]["difference"]
    assert (
        difference["points"] == pytest.approx(whole.cells[2].pc_success - whole.pc_success)
        and difference["p_value"] < 1e-6
    )
    assert whole.metrics["findings"][1].startswith("Significantly worse than 200: ")
    assert (
        sum(bool(episode.last_frame) for episode in episodes(tmp_path / "out") if episode.key.cell == Cell("100")) < 15
    )

    run(*stopping, "--resume=true", f"--output_dir={tmp_path / 'out'}")  # More episodes change no decision.
    assert cells(tmp_path / "out") == metrics["cells"]
