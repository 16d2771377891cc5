"""`compare` and report.html."""

import json
import os
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from harness import lerobot_eval, read_json, run

from lerobot_sim_ros import load_results
from lerobot_sim_ros.results.compare import Comparison


def stored(folder, successes, seed=1000):
    entries = [{"episode_ix": k, "seed": seed + k, "success": bool(x)} for k, x in enumerate(successes)]
    folder.mkdir()
    task = {"task_group": "easy", "task_id": 3, "metrics": {"per_episode": entries}}
    (folder / "eval_info.json").write_text(json.dumps({"per_task": [task]}))
    return folder


def test_a_significant_regression_exits_with_1(tmp_path):
    a = stored(tmp_path / "a", [1] * 9 + [0] + [1] * 10 + [0] * 10)
    b = stored(tmp_path / "b", [0] * 9 + [1] + [1] * 10 + [0] * 10)
    result = Comparison.of(load_results(a), load_results(b))
    assert result.p_value == pytest.approx(2 * 11 / 1024) and result.difference == pytest.approx(-80 / 3)
    assert result.interval == pytest.approx((-25 - 19.37, -25 + 19.37), abs=0.01)
    output = run("compare", a, b, code=1)
    assert "Succeeded in A only: 9" in output and "easy/3 episode 9 (seed 1009)" in output
    assert "significantly better" in run("compare", b, a)
    assert "No significant difference" in run("compare", a, b, "--alpha=0.01")
    assert "not comparable" in run("compare", a, stored(tmp_path / "c", [1] * 30, seed=5), code=2)
    assert "Has that run finished?" in run("compare", a, tmp_path, code=2)


def test_compare_reads_lerobot_evals_own_output(pusht_run, tmp_path):
    flags, ours = pusht_run
    lerobot_eval(tmp_path / "theirs", *flags)
    assert "B: 0/6" in run("compare", tmp_path / "theirs", ours)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_in_chromium(tmp_path, monkeypatch):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    task = "Touch </small><script>document.title='ran'</script> & <img src=x> it"
    folder = tmp_path / "my run's"
    plugin = ["--env.type=broken", "--env.discover_packages_path=broken_envs"]
    flags = [*plugin, f"--env.instruction={task}", "--agent=expert", "--eval.n_episodes=3", "--sim.latency_ms=0,200"]
    run("eval", *flags, "--videos=1", f"--output_dir={folder}")
    alone = shutil.copy(folder / "report.html", tmp_path)
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-sync"]
    options += [
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'p'}",
    ]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    page = Page(subprocess.check_output([browser, *options, "--dump-dom", f"file://{alone}"], text=True, timeout=120))
    assert task in page.text and not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    assert [a["class"] for tag, a in page.tags if tag == "a"] == ["yes"] * 3 + ["no"] * 3
    assert sum(tag == "circle" for tag, _ in page.tags) == 2
    assert [a["src"][:15] for tag, a in page.tags if tag == "video"] == ["data:video/mp4;"] * 2
    film = next(line[line.index("lerobot-sim-ros") :] for line in page.text.splitlines() if "--episodes=2" in line)
    assert "100.0% success at 0 ms" in page.text and "3 of 3 episodes at 0 ms" in page.text
    each = [read_json(folder / f"latency_{ms}ms/eval_info.json")["overall"]["eval_s"] for ms in (0, 200)]
    assert sum(each) == pytest.approx(read_json(folder / "metrics.json")["effort"]["eval_s"])
    monkeypatch.chdir(folder)
    run(*shlex.split(film)[1:], f"--video={tmp_path / 'film'}")
    assert [path.name for path in tmp_path.glob("film/*/*")] == ["eval_episode_2.mp4"]
