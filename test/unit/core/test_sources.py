"""The digest of a plugin covers its code and its models, and nothing else."""

import shutil

from harness import write

from lerobot_sim_ros.core.system.sources import files_in_settings, source_of


def test_a_plugins_code_and_models_count_and_what_lies_nearby_does_not(tmp_path, monkeypatch):
    counted = {
        "bench/__init__.py": "import bench_helper\nLIMITS = 'limits.json'\nSCENE = '../shared/table.txt'",
        "bench/log.py": "LOG = HERE / 'resets.csv'\nopen(LOG, 'a')\nopen('steps.csv', 'w')\nos.environ['SCENES']",
        "scenes/0.txt": "",
        "bench/tasks/push.py": "",
        "bench/limits.json": "{}",
        "bench/assets/arm.xml": '<texture file="wood.png"/>',
        "bench/assets/wood.png": "",
        "shared/table.txt": "",
        "bench_helper.py": "",
    }
    nearby = ["bench/notes.md", "bench/plot.png", "bench/run.log", "bench/__pycache__/a.pyc", "bench/.git/index"]
    nearby += ["bench/outputs/a.xml", "bench/out/journal.jsonl", "bench/out/limits.json", "other_script.py"]
    nearby += ["bench/resets.csv", "bench/steps.csv"]
    write(tmp_path / "a", counted)
    monkeypatch.syspath_prepend(tmp_path / "a")
    monkeypatch.setenv("SCENES", str(tmp_path / "a/scenes"))
    digests = [source_of(["bench"]).digest]
    write(tmp_path / "a", dict.fromkeys(nearby, "x"))
    monkeypatch.syspath_prepend(shutil.copytree(tmp_path / "a", tmp_path / "moved"))
    monkeypatch.setenv("SCENES", str(tmp_path / "moved/scenes"))
    assert (source := source_of(["bench"])).digest == digests[0] and not source.changed_data()
    for name, text in counted.items():
        write(tmp_path / "moved", {name: text + "\n"})
        digests.append(source_of(["bench"]).digest)
    assert len(set(digests)) == 1 + len(counted) and source.changed_data().suffix != ".py"
    assert not files_in_settings([("log_dir", str(tmp_path / "a")), ("root", "/")])
    for name in ("layout", "template_path", "catalog"):  # Each of these names contains the name of an output setting.
        assert files_in_settings([(name, str(tmp_path / "a/scenes"))]) == {tmp_path / "a/scenes/0.txt"}
