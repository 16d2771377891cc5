"""Bad input gets one message with the choices or the fix. `run` also asserts that there is no traceback."""

import shutil

import pytest
from harness import BROKEN, PUSHT, fresh_namespace, run

RANDOM = ["--agent=random", "--eval.n_episodes=2"]


def refused(tmp_path, *flags, code=2, **options):
    output = run("eval", *flags, f"--output_dir={tmp_path / 'out'}", code=code, **options)
    assert output.count("error: ") == 1, output
    assert not (tmp_path / "out/eval_info.json").exists()
    return output


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--env.type=pushy", *RANDOM], ["Did you mean pusht?", "metaworld"]),
        (["--env.type=metaworld", "--env.task=reach-v3,psh-v3", *RANDOM], ["Did you mean push-v3?", "very_hard"]),
        (["--env.type=aloha", "--env.task=Juggle-v0", *RANDOM], ["AlohaTransferCube-v0"]),
        ([*PUSHT, "--env.colour=red", *RANDOM], ["--env.colour", "--env.obs_type"]),
        ([*PUSHT, "--env.episode_length=long", *RANDOM], ["episode_length"]),
        ([*PUSHT, "--eval.n_episode=3", "--agent=random"], ["Did you mean --eval.n_episodes?"]),
        ([*PUSHT, "--eval.recording=true", *RANDOM], ["--eval.recording is not supported"]),
        ([*PUSHT, "--agent=random", "--eval.n_episodes=0"], ["whole number"]),
        (PUSHT, ["--policy.path", "--agent"]),
        ([*PUSHT, "--agent=expert"], ["no scripted expert", "metaworld"]),
        ([*PUSHT, "--policy.path=/no/such/folder"], ["not a folder"]),
        ([*PUSHT, "--policy.path=nobody/nothing"], ["the Hub did not give it"]),
        (["--env.type=isaaclab_arena", *RANDOM], ["batched env", "use_native_batch=false"]),
        (["--env.type=gym_manipulator", *RANDOM], ["real-robot"]),
        (["--env.type=robocasa", *RANDOM], ["lerobot-env-server"]),
        (["--env.type=aloha", "--env.fps=30", *RANDOM], ["labelled 30 fps", "takes 50 steps", "--allow=fps"]),
        ([*BROKEN, "--env.fault=slow_motion", *RANDOM], ["labelled 20 fps"]),
        (["--env.type=libero", "--agent=random", "--eval.n_episodes=51"], ["50 stored start states", "init_states"]),
        (["--env.type=metaworld", "--env.task=easy,reach-v3", *RANDOM], ["reach-v3 twice"]),
        ([*PUSHT, *RANDOM, "--sim.mode=realtime", "--sim.latency_ms=50"], ["stays in lockstep"]),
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
    output = refused(tmp_path, "--env.type=libero", "--workers=1", *RANDOM, env={"HOME": str(tmp_path)})
    assert "hf download lerobot/libero-assets" in output


def test_a_silent_external_policy(tmp_path):
    flags = [*PUSHT, "--agent=external", f"--namespace={fresh_namespace()}", "--timeout_s=0.5"]
    assert "No action for step 0 within 0.5 s" in refused(tmp_path, *flags, code=1)


def test_a_checkpoint_for_another_robot_shows_both_sides(checkpoint, tmp_path):
    output = refused(tmp_path, *PUSHT, f"--policy.path={checkpoint('metaworld', kind='diffusion')}")
    assert "observation.state (4,)" in output and "observation.state (2,)" in output and "It fits" not in output


def test_a_checkpoint_with_other_names_gets_the_rename_map(checkpoint, tmp_path):
    folder = checkpoint("pusht", rename_map={"observation.image": "observation.images.top"})
    output = refused(tmp_path, *PUSHT, f"--policy.path={folder}")
    assert """--rename_map='{"observation.image": "observation.images.top"}'""" in output


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("policy_preprocessor.json", None, "lerobot-sim-ros convert"),
        ("model.safetensors", lambda content: content[:5000], "Cannot load the checkpoint"),
        ("config.json", lambda content: content[:50], "Cannot read"),
        ("config.json", lambda content: b"".join(content.split()).replace(b"[3,96,96]", b"[96,96,3]"), "(96, 96, 3)"),
    ],
)
def test_a_damaged_checkpoint(name, change, expected, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("pusht"), tmp_path / "policy")
    if change:
        (folder / name).write_bytes(change((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    assert expected in refused(tmp_path, *PUSHT, f"--policy.path={folder}")
