"""report.html in Chromium, and episodes.csv."""

import csv
import shlex
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from harness import BROKEN, episodes, read_json, run
from playwright.sync_api import expect, sync_playwright

from lerobot_sim_ros.results import report
from lerobot_sim_ros.results.scores import Score
from lerobot_sim_ros.results.summary import Summary
from lerobot_sim_ros.storage.journal import Journal

TASK = "=1+1 Touch </small></script><script>document.title='ran'</script> & <img src=x> \"it\", größer"


@pytest.fixture(scope="module")
def folder(shared):
    """The expert succeeds at 0 ms and fails at 200 ms."""
    flags = [*BROKEN, f"--env.instruction={TASK}", "--agent=expert", "--eval.n_episodes=3", "--sim.latency_ms=0,200"]
    flags += ["--sim.conditions=nominal,camera:2", "--videos=1"]
    return shared("my run's", lambda out: run("eval", *flags, f"--output_dir={out}"))


@contextmanager
def opened(path, width=1200):
    """Nothing may go wrong in the page, and it may ask for nothing else."""
    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(
            viewport={"width": width, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
        )
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(("data:", path.as_uri())) or trouble.append(request.url)
        )
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert not trouble


def test_the_keyboard_alone_gets_an_episodes_command_which_films_it(folder, tmp_path, monkeypatch):
    with opened(shutil.copy(folder / "report.html", tmp_path / "alone.html")) as page:
        expect(page.locator("h1")).to_have_text("broken: 100.0% success under nominal at 0 ms")
        assert page.locator(".row").get_by_text(TASK).count() == 4 and page.title().startswith("broken")
        page.locator("table.cells a").last.press("Enter")
        for key in ("Tab", "ArrowRight", "Tab"):
            page.keyboard.press(key)
        square = page.get_by_role("button", name="Arm-v0/0 episode 2 (seed 1002, camera:2, 200 ms): failure")
        expect(square).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("furthest")
        page.keyboard.press("Control+C")
        command = page.evaluate("navigator.clipboard.readText()")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(square).to_be_focused()
        for key in ("Home", "Enter", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("status")).to_have_text("Copied.")
        page.get_by_role("link", name="Its video").press("Enter")
        expect(page.locator(".videos video").last).to_be_focused()
        expect(page.locator(".videos figcaption").last).to_contain_text("camera:2, 200 ms): failure")
        page.wait_for_function("() => [...document.querySelectorAll('video')].every((video) => video.duration > 0)")
    monkeypatch.chdir(folder)
    run(*shlex.split(command)[1:], f"--video={tmp_path / 'film'}")
    assert [path.name for path in tmp_path.glob("film/*/*")] == ["eval_episode_2_camera_2_200ms.mp4"]


def test_it_has_each_latencys_totals_and_the_failures_ends_and_fits_a_phone(folder):
    with opened(folder / "report.html", width=390) as page:
        page.evaluate("document.querySelectorAll('details').forEach((section) => (section.open = true))")
        totals = page.locator("table.latencies .total").first
        expect(totals).to_contain_text("3/3 · 100.0%")
        expect(totals).to_contain_text("0/3 · 0.0%")
        assert page.locator("#latency circle").count() == 4 and page.locator("#reward1 polyline").count() == 1
        assert page.locator(".failures img").evaluate_all("(all) => all.map((x) => x.naturalWidth)") == [64] * 6
        expect(page.locator(".failures figcaption").first).to_contain_text("Furthest reward")
        edges = page.locator(".squares button").evaluate_all("(all) => all.map((x) => x.getBoundingClientRect().right)")
        assert max(edges) < 390 and page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("#provenance dd").first.bounding_box()["width"] > 300
    each = [read_json(path)["overall"]["eval_s"] for path in folder.glob("cells/*/eval_info.json")]
    assert sum(each) == pytest.approx(read_json(folder / "metrics.json")["effort"]["eval_s"])


def test_ten_thousand_episodes_stay_small_and_a_video_that_is_left_out_is_a_link(folder, tmp_path, monkeypatch):
    header, failure = Journal(folder / "journal.jsonl").header, episodes(folder)[-1]
    names = [f"{step:06}" for step in range(1000, 11000, 1000)]
    header = replace(
        header,
        grid=replace(header.grid, agent_names=names, n_episodes=250),
        provenance={**header.provenance, "checkpoints": {name: {"training_step": int(name)} for name in names}},
    )
    random, rewards = np.random.default_rng(0), np.linspace(0, 1, 500, dtype=np.float32)
    one = replace(Score.of(failure, 1.0, False, None), rewards=rewards, steps=500)
    scores = [replace(one, key=key, success=random.random() < int(key.agent) / 11000) for key in header.planned_keys()]
    scores = [replace(score, last_frame=b"") if score.success else score for score in scores]
    scores[0] = replace(scores[0], video=shutil.copy(next(folder.glob("videos/*/*")), tmp_path / "a b#.mp4").name)
    monkeypatch.setattr(report, "EMBEDDED_VIDEO_BYTES", 10)
    Summary(header, scores, []).write(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 4_000_000
    with opened(tmp_path / "report.html") as page:
        assert (
            page.locator(".squares button").count() == 10_000 and page.locator(".squares button:visible").count() == 250
        )
        assert (
            page.locator(".failures img").count() == report.MOST_FRAMES
            and page.locator("#training circle").count() == 20
        )
        expect(page.locator("h1")).to_contain_text("for 010000")
        assert page.locator("video").count() == 0
        assert (
            page.get_by_role("link", name="a b#.mp4").evaluate("(link) => link.href")
            == (tmp_path / "a b#.mp4").as_uri()
        )


def test_text_stays_text_in_a_spreadsheet(folder):
    with (folder / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["task"] for row in rows} == {f"'{TASK}"} and [row["success"] for row in rows] == list("111000111000")
    assert float(rows[0]["sum_reward"]) < 0 < float(rows[0]["metrics.distance_m"])
