"""A recording keeps every saved episode when its processes are killed or its disk is full."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from dataset_checks import assert_same_dataset
from harness import Process, run, start
from recordings import slow_recorder, staged

from lerobot_sim_ros.storage.datasets.layout import Index


def test_kills_at_seeded_moments_then_resume_give_the_undisturbed_dataset(pusht_recording, tmp_path):
    flags, undisturbed = pusht_recording
    chance, reported = random.Random(3), 0
    arguments = ["record", *flags, "--workers=1", f"--dataset.root={tmp_path}"]
    for victim in ("recorder", "sim", "director"):
        # An episode takes over a second, so each kill comes in mid-episode.
        process = start(*arguments, before=slow_recorder)
        process.until(lambda: staged(tmp_path) > reported)  # noqa: B023
        time.sleep(chance.uniform(0.1, 0.7))
        process.nodes(victim)[0].kill()
        process.until(lambda: f"The {victim} " in process.output)  # noqa: B023
        process.signal(signal.SIGKILL)
        assert reported + process.output.count("Saved ") <= staged(tmp_path) < 4
        reported = staged(tmp_path)
        process.stop()
        arguments = shlex.split((tmp_path / "UNFINISHED.txt").read_text().splitlines()[-1])[1:]
    run(*arguments)
    assert_same_dataset(tmp_path, undisturbed)


def _finish_and_die_at(root, fatal):
    """SIGKILL just before the `fatal`-th rename under the root, or in the middle of the merge for 0."""
    import lerobot.datasets

    from lerobot_sim_ros.core.episode.description import Description
    from lerobot_sim_ros.core.run.spec import DatasetSpec
    from lerobot_sim_ros.storage.datasets.folder import DatasetFolder

    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def deadly(move):
        def moving(source, target):
            if "drafts" not in Path(target).parts:
                moves.append(target)
                if len(moves) == fatal:
                    die()
            return move(source, target)

        return moving

    description = Description.from_json(next(iter(Index.read(root).descriptions.values())))
    folder, moves = DatasetFolder(DatasetSpec("test/push", str(root)), description, True, "resume"), []
    os.rename, os.replace = deadly(os.rename), deadly(os.replace)
    if fatal == 0:
        lerobot.datasets.aggregate.finalize_aggregation = die
    folder.finish()
    die()


def _resume(root, description):
    from lerobot_sim_ros.core.episode.description import Description
    from lerobot_sim_ros.core.run.spec import DatasetSpec
    from lerobot_sim_ros.storage.datasets.folder import DatasetFolder

    folder = DatasetFolder(DatasetSpec("test/push", str(root)), Description.from_json(description), True, "resume")
    assert folder.finish() == 4


def _no_merge():
    from lerobot_sim_ros.storage.datasets.folder import DatasetFolder

    DatasetFolder.finish = lambda _: os._exit(1)


@pytest.mark.long
def test_a_kill_at_any_point_of_the_merge_loses_nothing(pusht_recording, tmp_path):
    """The worst case: the merge replaces a finished dataset, which is being extended."""
    flags, undisturbed = pusht_recording
    arguments = ["record", *flags, "--workers=1", f"--dataset.root={tmp_path / 'base'}"]
    run(*arguments, "--dataset.num_episodes=2")
    run(*arguments, "--resume=true", before=_no_merge, code=1)
    assert staged(tmp_path / "base") == 2
    (tmp_path / "base/meta/modality.json").write_text("the user's")
    (description,) = Index.read(undisturbed).descriptions.values()
    # The kills hit the merge, the commit, three moves out, three moves in, the user's file, and the end.
    for fatal in range(10):
        root = shutil.copytree(tmp_path / "base", tmp_path / str(fatal))
        Process(_finish_and_die_at, root, fatal).wait(code=-signal.SIGKILL)
        Process(_resume, root, description).wait()
        assert (root / "meta/modality.json").read_text() == "the user's"
        assert_same_dataset(root, undisturbed)


def _record_on_a_small_disk(folder, arguments):
    from lerobot_sim_ros.cli import main

    os.unshare(os.CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=250k", "tmpfs", folder / "disk"], check=True)
    code = main([*arguments, f"--dataset.root={folder / 'disk/dataset'}"])
    shutil.copytree(folder / "disk/dataset", folder / "dataset")
    return code


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk takes root")
def test_a_full_disk_keeps_every_saved_episode(pusht_recording, tmp_path):
    flags, undisturbed = pusht_recording
    (tmp_path / "disk").mkdir()
    output = Process(_record_on_a_small_disk, tmp_path, ["record", *flags, "--workers=1"]).wait(code=1)
    assert "No space left" in output and "Traceback" not in output
    assert 0 < output.count("Saved ") <= staged(tmp_path / "dataset") < 4
    run("record", *flags, "--resume=true", f"--dataset.root={tmp_path / 'dataset'}")
    assert_same_dataset(tmp_path / "dataset", undisturbed)
