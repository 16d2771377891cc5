"""Command lines and config files."""

import pytest
from harness import ROOT

from lerobot_sim_ros.cli.flags.commands import COMMANDS, EVAL
from lerobot_sim_ros.cli.flags.help import command_help
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.core.errors import UsageError

CONFIG = "env:\n  type: metaworld\n  task: [easy, hard]\nagent: expert\nresume: yes\nrename_map:\n  a.b: c.d\n"


def from_file(tmp_path, content, *words):
    (tmp_path / "run.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse(EVAL, [f"--config_path={tmp_path / 'run.yaml'}", *words])


@pytest.mark.parametrize(
    "content", [CONFIG, CONFIG.replace("\n", "\r\n").encode("utf-8-sig"), CONFIG.encode("utf-16"), f"---\n{CONFIG}\n\n"]
)
def test_a_config_file_holds_the_same_settings_and_flags_override_it(content, tmp_path):
    words = ["--env.type", "metaworld", "--env.task=easy,hard", "--agent=random", "--resume", "--rename_map={a.b: c.d}"]
    file, line = from_file(tmp_path, content, "--agent=random"), parse(EVAL, words)
    assert file.request == line.request and file.request.agent.rename_map == {"a.b": "c.d"}
    assert file.request.run.benchmark.env_flags == {"type": "metaworld", "task": "easy,hard"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("env: [pusht", "line 1"),
        ("eval:\n  n_episode: 3", "Did you mean --eval.n_episodes"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("eval.n_episodes: 1\neval: {n_episodes: 2}", "twice"),
        ("- seed", "must hold"),
        ("", "must hold"),
        ("seed: soon", "--seed=soon is not a whole number"),
        ("seed: !!python/object/apply:os.getpid []", "constructor"),
        ("a: &a {b: *a}", "nested more than 32"),
        (b"seed: \xff\xfe\xfa", "Cannot read"),
    ],
)
def test_a_bad_config_file_names_the_cause(content, expected, tmp_path):
    with pytest.raises(UsageError, match=expected):
        from_file(tmp_path, content)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_docs_list_every_flag(name):
    assert command_help(COMMANDS[name]) in (ROOT / "docs/commands.md").read_text()


def test_null_means_what_it_does_in_lerobot(tmp_path):
    line = parse(EVAL, ["--tf32=null", "--seed=null", "--policy.resize_shape=null"])
    file = from_file(tmp_path, "tf32: null\nseed:\nenv:\npolicy:\n  resize_shape: null\n")
    for request in (line.request, file.request):
        assert (request.agent.tf32, request.run.episodes.seed, request.agent.policy) == (
            None,
            1000,
            {"resize_shape": "null"},
        )


@pytest.mark.parametrize("name", ["2027-02-30", "007", "1e3", "1.10", "0x1f", "true", "1_000", "12:30"])
def test_a_name_in_a_config_file_stays_as_it_was_typed(name, tmp_path):
    (tmp_path / "run.yaml").write_text(f"job_name: {name}\npolicy: {{path: {name}}}\nenv:\n  task: {name}\n")
    request = parse(EVAL, [f"--config_path={tmp_path / 'run.yaml'}"]).request
    assert {request.job_name, request.agent.policy["path"], request.run.benchmark.env_flags["task"]} == {name}
