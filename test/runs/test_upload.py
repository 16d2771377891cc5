"""`--dataset.push_to_hub=true` uploads the finished dataset, here to a stand-in for the Hub."""

from functools import partial

from dataset_checks import open_dataset
from harness import files, run
from hub import TOKEN, local_hub, use_hub


def test_a_refused_upload_keeps_the_dataset_and_a_resume_uploads_all_of_it(tmp_path):
    root = tmp_path / "data"
    flags = ["record", "--robot.env.type=pusht", "--agent=random", "--eval.max_episode_steps=3", "--resume=true"]
    flags += ["--dataset.repo_id=test/push", f"--dataset.root={root}", "--dataset.num_episodes=1"]
    flags += ["--dataset.push_to_hub=true", "--dataset.private=true", "--dataset.tags=[pushing]"]
    with local_hub() as hub:
        record = partial(run, *flags, before=partial(use_hub, hub.url))
        assert "its upload failed" in record(env={"HF_TOKEN": "hf_Wrong"}, code=1)
        assert len(open_dataset(root)) == 3 and not hub.files
        record(env={"HF_TOKEN": TOKEN})
    (repository,) = hub.repositories
    assert (repository["organization"], repository["name"], repository["type"]) == ("test", "push", "dataset")
    assert repository["visibility"] == "private" and hub.tags == [open_dataset(root).meta.info.codebase_version]
    assert b"- pushing" in hub.files.pop("README.md") and "meta/sim_episodes.json" in hub.files
    assert hub.files == {str(path): content for path, content in files(root).items()}
