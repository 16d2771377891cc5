"""report.html in Chromium, and episodes.csv."""

import csv
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from harness import BROKEN, episodes, read_json, run
from made_up import made_up, summary_of, written
from playwright.sync_api import expect, sync_playwright

from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.core.run.provenance import Provenance
from lerobot_sim_ros.core.system.privacy import without_paths
from lerobot_sim_ros.results import report
from lerobot_sim_ros.results.report.command import video_command
from lerobot_sim_ros.results.scores import Score
from lerobot_sim_ros.results.summary import Summary
from lerobot_sim_ros.storage.journal import Journal

# One worker runs all of these tests, so that Chromium starts only once.
pytestmark = pytest.mark.xdist_group("browser")
TASK = "=1+1 Touch </small></script><script>document.title='ran'</script> & <img src=x> \"it\", größer"


@pytest.fixture(scope="module")
def folder(shared):
    """The expert succeeds at 0 ms and fails at 200 ms."""
    flags = [*BROKEN, f"--env.instruction={TASK}", "--agent=expert", "--eval.n_episodes=3", "--sim.latency_ms=0,200"]
    flags += ["--sim.conditions=nominal,camera:2", "--videos=1"]
    return shared("my run's", lambda out: run("eval", *flags, f"--output_dir={out}"))


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@contextmanager
def opened(browser, path, width=1200):
    """Nothing may go wrong in the page, and it may ask for nothing else."""
    page = browser.new_page(viewport={"width": width, "height": 800}, permissions=["clipboard-read", "clipboard-write"])
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or trouble.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not trouble


@pytest.fixture(scope="module")
def grid_report(tmp_path_factory):
    """Two checkpoints under three conditions at two latencies. Each has 18 episodes."""
    solved = {"010": {"": 18, "friction:3": 12, "mass:3": 18}, "020": {"": 15, "friction:3": 2, "mass:3": 15}}
    grid = {"agents": list(solved), "conditions": ["nominal", "friction:3", "mass:3"], "latencies_ms": [0, 100]}
    summary = summary_of(lambda key: 1 if key.latency_ms else solved[key.agent][key.condition], **grid)
    return written(summary, tmp_path_factory.mktemp("grid"))


def pasted(command, **variables):
    """Return the arguments that bash makes of a command, or its complaint."""
    script = f'lerobot-sim-ros() {{ printf "%s\\0" "$@"; }}\n{command}'
    shell = subprocess.run(["/bin/bash", "--norc", "-c", script], env=variables, capture_output=True, text=True)
    return shell.stderr or shell.stdout.split("\0")[:-1]


def test_the_keyboard_alone_gets_an_episodes_command_which_films_it(browser, folder, tmp_path, monkeypatch):
    with opened(browser, shutil.copy(folder / "report.html", tmp_path / "alone.html")) as page:
        expect(page.locator("h1")).to_have_text("broken: 100.0% success under nominal at 0 ms")
        assert page.locator(".row").get_by_text(TASK).count() == 4 and page.title().startswith("broken")
        page.locator("table.cells a").last.press("Enter")
        for key in ("Tab", "ArrowRight", "Tab"):
            page.keyboard.press(key)
        square = page.get_by_role("button", name="Arm-v0/0 episode 2 (seed 1002, camera:2, 200 ms): failure")
        expect(square).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("highest reward")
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
    run(*pasted(command), f"--video={tmp_path / 'film'}")
    assert [path.name for path in tmp_path.glob("film/*/*")] == ["eval_episode_2_camera_2_200ms.mp4"]


def test_it_has_each_latencys_totals_and_the_failures_ends_and_fits_a_phone(browser, folder):
    with opened(browser, folder / "report.html", width=390) as page:
        page.evaluate("document.querySelectorAll('details').forEach((section) => (section.open = true))")
        totals = page.locator("table.latencies .total").first
        expect(totals).to_contain_text("3/3 · 100.0%")
        expect(totals).to_contain_text("0/3 · 0.0%")
        assert page.locator("#latency circle").count() == 4 and page.locator("#reward1 polyline").count() == 1
        assert page.locator(".failures img").evaluate_all("(all) => all.map((x) => x.naturalWidth)") == [64] * 6
        expect(page.locator(".failures figcaption").first).to_contain_text("Highest reward")
        edges = page.locator(".squares button").evaluate_all("(all) => all.map((x) => x.getBoundingClientRect().right)")
        assert max(edges) < 390 and page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("#provenance dd").first.bounding_box()["width"] > 300
    each = [read_json(path)["overall"]["eval_s"] for path in folder.glob("cells/*/eval_info.json")]
    assert sum(each) == pytest.approx(read_json(folder / "metrics.json")["effort"]["eval_s"])


def test_ten_thousand_episodes_stay_small_and_a_video_that_is_left_out_is_a_link(
    browser, folder, tmp_path, monkeypatch
):
    header, failure = Journal(folder / "journal.jsonl").header, episodes(folder)[-1]
    names = [f"{step:06}" for step in range(1000, 11000, 1000)]
    header = replace(
        header,
        grid=replace(header.grid, agent_names=names, n_episodes=250),
        provenance=replace(header.provenance, checkpoints={name: {"training_step": int(name)} for name in names}),
    )
    random, rewards = np.random.default_rng(0), np.linspace(0, 1, 500, dtype=np.float32)
    one = replace(Score.of(failure, 1.0, False, None), rewards=rewards, steps=500)
    scores = [replace(one, key=key, success=random.random() < int(key.agent) / 11000) for key in header.planned_keys()]
    scores = [replace(score, last_frame=b"") if score.success else score for score in scores]
    scores[0] = replace(scores[0], video=shutil.copy(next(folder.glob("videos/*/*")), tmp_path / "a b#.mp4").name)
    monkeypatch.setattr(report, "EMBEDDED_VIDEO_BYTES", 10)
    Summary(header, scores, []).write(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 4_000_000
    with opened(browser, tmp_path / "report.html") as page:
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


def test_each_difference_names_a_baseline_in_its_own_table(browser, grid_report):
    with opened(browser, grid_report) as page:
        nominal, friction, mass = page.locator("table.cells").first.locator("tbody tr").all()
        expect(nominal).not_to_contain_text("points")
        expect(friction.locator("td").last).to_contain_text("-72.2 points from nominal")
        expect(friction.locator("td").first).to_contain_text("not significant: p = 0.031, corrected 0.41")
        expect(mass.locator("td").last).to_contain_text("tied")
        expect(page.locator("table.latencies .total").nth(3)).to_contain_text("-77.8 points from 0 ms")
        row = page.locator("table.motion tr", has_text="020, friction:3, 100 ms")
        expect(row).to_contain_text("-5.6 points from 0 ms")
        expect(page.locator("h2").first).to_have_text("Success against training step with sync inference at 0 ms")


def test_reward_curves_keep_a_peak_of_one_step(browser, tmp_path):
    header, (score,) = made_up(lambda key: 0, n_episodes=1)
    rewards = np.linspace(0, 1, 500, dtype=np.float32)
    rewards[203], rewards[204] = 1.2, -0.5
    with opened(browser, written(Summary(header, [replace(score, rewards=rewards, steps=500)], []), tmp_path)) as page:
        assert page.locator("#reward0 text").nth(4).text_content() == "1.2"
        page.locator("#e0").click()
        heights = page.locator("#panel-curve").evaluate("(line) => [...line.points].map((point) => -point.y)")
        assert np.argmax(heights) / len(heights) == pytest.approx(0.4, abs=0.05)


def test_every_column_is_visible_and_named_on_a_phone(browser, grid_report):
    with opened(browser, grid_report, width=390) as page:
        figures = page.locator(".figures td:visible").evaluate_all(
            "(all) => all.map((x) => [x.getBoundingClientRect().right, getComputedStyle(x, '::before').content])"
        )
        edges, names = zip(*figures, strict=True)
        assert max(edges) <= 390 and {'"020"', '"100 ms"', '"Step change"'} <= set(names)


def test_a_link_marks_its_target_and_back_undoes_one_step(browser, grid_report):
    with opened(browser, grid_report) as page:
        link, title, panel = page.locator("table.cells a").last, page.locator("#cell11 summary"), page.locator("dialog")
        link.click()
        expect(title).to_be_in_viewport()
        expect(title).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
        page.locator("#cell11 button").first.click()
        expect(panel).to_be_visible()
        page.go_back()
        expect(panel).to_be_hidden()
        expect(title).to_be_in_viewport()
        page.locator("#cell11 button").first.click()
        page.keyboard.press("Escape")  # This must not leave an entry in the history.
        expect(panel).to_be_hidden()
        page.go_back()
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()
        assert page.url == grid_report.as_uri()


def test_closed_sections_are_printed_and_then_close_again(browser, grid_report):
    with opened(browser, grid_report) as page:
        closed = page.locator("details:not([open])")
        before = closed.count()
        page.evaluate(
            "addEventListener('beforeprint', () => (window.hidden = document.querySelector('details:not([open])')))"
        )
        page.pdf(page_ranges="1")
        assert page.evaluate("window.hidden === null") and closed.count() == before > 0


def test_the_page_explains_its_terms(browser, grid_report):
    with opened(browser, grid_report) as page:
        meanings = dict(zip(*(page.locator(f".terms {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
        assert "One agent under one condition" in meanings["cell"] and "step limit" in meanings["truncated"]
        assert meanings["friction:3"].endswith("multiplied or divided by up to 8.")
        page.locator("#e0").click()
        expect(page.locator("dialog")).to_contain_text(f"Ended as capped. {meanings['capped']}")


def test_the_film_command_asks_for_what_the_results_do_not_store():
    header = summary_of(lambda key: 0).header
    key = EpisodeKey("it's $HOME", 0, 0, 1000, agent="run *1/`020`")
    start = ["replay", "bag", f"--task={key.suite}/0", f"--agent={key.agent}"]
    flags = ["--env.hub_path=/data/it's my} env", '--env.kwargs={"model": "/data/arm.xml", "size": 2}']
    header = replace(header, provenance=Provenance(replay_flags=without_paths(flags)))
    command = video_command(key, header)
    assert "HUB_PATH: set it to the file or folder named it?s my? env" in pasted(command)
    arguments = pasted(command, HUB_PATH="/data/it's my} env", ENV_KWARGS="/data/arm.xml")
    assert arguments == [*start, *flags, "--video=videos"]

    served = replace(header.description, simulator=replace(header.description.simulator, server={}))
    header = replace(header, description=served, provenance=Provenance(replay_flags=("--env.type=broken",)))
    arguments = pasted(video_command(key, header), SERVER_ENDPOINT="tcp/127.0.0.1:7447")
    assert arguments == [*start, "--env.type=broken", "--env.server.endpoint=tcp/127.0.0.1:7447", "--video=videos"]
    header = replace(header, description=replace(served, keyed=False))
    assert video_command(key, header) == ""


def test_text_stays_text_in_a_spreadsheet(folder):
    with (folder / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["task"] for row in rows} == {f"'{TASK}"} and [row["success"] for row in rows] == list("111000111000")
    assert float(rows[0]["sum_reward"]) < 0 < float(rows[0]["metrics.distance_m"])
