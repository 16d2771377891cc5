"""Bad input gets one message with the choices or the fix. `run` also asserts that there is no traceback."""

import pytest
from harness import BROKEN, PUSHT, fresh_namespace, refused

RANDOM = ["--agent=random", "--eval.n_episodes=2", "--workers=1"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--env.type=metaworld", "--env.task=reach-v3,psh-v3", *RANDOM], ["Did you mean push-v3?", "very_hard"]),
        (["--env.type=aloha", "--env.task=Juggle-v0", *RANDOM], ["AlohaTransferCube-v0"]),
        (["--env.type=robocasa", *RANDOM], ["lerobot-env-server"]),
        (["--env.type=aloha", "--env.fps=30", *RANDOM], ["labelled 30 fps", "takes 50 steps", "--allow=fps"]),
        ([*BROKEN, "--env.fault=slow_motion", *RANDOM], ["labelled 20 fps"]),
    ],
)
def test_bad_flags(flags, expected, tmp_path):
    output = refused(tmp_path, *flags)
    assert all(text in output for text in expected), output


def test_a_missing_extra(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['gym_pusht'] = None")
    assert "pip install '.[pusht]'" in refused(tmp_path, *PUSHT, *RANDOM, env={"PYTHONPATH": str(tmp_path)})


def test_no_gl(tmp_path):
    no_driver = {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    assert "apt-get install libegl1" in refused(tmp_path, "--env.type=metaworld", *RANDOM, env=no_driver)


def test_missing_libero_assets(tmp_path):
    output = refused(tmp_path, "--env.type=libero", *RANDOM, env={"HOME": str(tmp_path)})
    assert "hf download lerobot/libero-assets" in output


def test_a_silent_external_policy(tmp_path):
    flags = [*PUSHT, "--agent=external", f"--namespace={fresh_namespace()}", "--timeout_s=0.5"]
    assert "No action for step 0 within 0.5 s" in refused(tmp_path, *flags, code=1)


def test_a_checkpoint_for_another_robot_shows_both_sides(checkpoint, tmp_path):
    output = refused(tmp_path, *PUSHT, "--workers=1", f"--policy.path={checkpoint('metaworld', kind='diffusion')}")
    assert "observation.state (4,)" in output and "observation.state (2,)" in output and "It fits" not in output


def test_a_checkpoint_with_other_names_gets_the_rename_map(checkpoint, tmp_path):
    folder = checkpoint("pusht", rename_map={"observation.image": "observation.images.top"})
    output = refused(tmp_path, *PUSHT, "--workers=1", f"--policy.path={folder}")
    assert """--rename_map='{"observation.image": "observation.images.top"}'""" in output
