"""Files that are meant to be shared name no folder of the user's."""

import pytest

from lerobot_sim_ros.core.system.privacy import without_paths


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("/home/A Lice/models/act", "…/act"),
        ("/home/A Lice", "…"),
        ("../../A Lice/act", "…/act"),
        ("/data/alice/run/checkpoints/020000/pretrained_model", "…/checkpoints/020000/pretrained_model"),
        ("--env.hub_path=/home/A Lice/my env", "--env.hub_path=…/my env"),
        ('--env.make_env_kwargs={"scene": "/data/alice/x.xml"}', '--env.make_env_kwargs={"scene": "…/x.xml"}'),
        (
            "OSError: cannot read '/home/A Lice/x.xml' (env.py, line 3)",
            "OSError: cannot read '…/x.xml' (env.py, line 3)",
        ),
        *(
            (text, text)
            for text in ["lerobot/act", "outputs/train/last", "https://example.org/a/b", "Shard 1/2 and/or 3"]
        ),
    ],
)
def test_paths_are_cut_to_their_last_name(text, public, monkeypatch):
    monkeypatch.setenv("HOME", "/home/A Lice")
    assert without_paths({"any": [text, 1]}) == {"any": [public, 1]}
