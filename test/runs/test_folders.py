"""An evaluation overwrites and adopts no file of another, and what gets shared names no folder of the user's."""

import shutil

import pytest
from harness import PUSHT, files, read_json, run

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.storage.results_folder import refuse_overwriting

LEROBOTS = '{"per_task": [{"metrics": {"per_episode": [{"episode_ix": 0, "success": true}]}}]}'


@pytest.mark.parametrize("episodes", [0, 5])
@pytest.mark.parametrize("name", ["eval_info.json", "latency_0ms/eval_info.json", "metrics.json", "report.html"])
def test_other_results_beside_our_journal_are_refused(name, episodes, pusht_run, tmp_path):
    lines = (pusht_run[1] / "journal.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "journal.jsonl").write_text("".join(lines[: 1 + episodes]))
    refuse_overwriting(tmp_path, resume=True)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(LEROBOTS)
    with pytest.raises(UsageError, match=f"another program: {name}"):
        refuse_overwriting(tmp_path, resume=True)


def test_a_run_shows_its_own_videos_and_names_no_folder(checkpoint, tmp_path):
    home = tmp_path / "home/Private Name"
    policy, out, merged = shutil.copytree(checkpoint("pusht"), home / "my policy"), home / "out", home / "merged"
    flags = [
        "eval",
        *PUSHT,
        f"--policy.path={policy}",
        "--eval.n_episodes=1",
        "--eval.max_episode_steps=4",
        "--videos=1",
    ]
    run(*flags, "--seed=1", f"--output_dir={home / 'earlier'}")
    for folder in (out, merged):
        shutil.copytree(home / "earlier/videos", folder / "videos")
    for _ in range(2):  # The second run finds its video already there.
        run(*flags, "--resume=true", f"--output_dir={out}")
    run("merge", out, f"--output_dir={merged}")
    for folder in (out, merged):
        assert read_json(folder / "eval_info.json")["overall"]["video_paths"] == [
            "videos/PushT-v0_0/eval_episode_0_2.mp4"
        ]
        videos = files(folder / "videos")
        assert len(videos) == 2 and videos.items() >= files(home / "earlier/videos").items()
        for name in ("report.html", "eval_info.json", "metrics.json"):
            assert "Private" not in (folder / name).read_text() and str(tmp_path) not in (folder / name).read_text()
    assert read_json(out / "metrics.json")["provenance"]["checkpoint"]["path"] == "…/my policy"
