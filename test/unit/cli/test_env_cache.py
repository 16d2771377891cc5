"""The cache of the benchmarks' settings never gives a stale answer."""

import json

from lerobot_sim_ros.cli.resolving import benchmark
from lerobot_sim_ros.cli.resolving.benchmark import resolve_env


def test_the_cache_never_answers_for_other_flags_other_code_or_a_damaged_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    asked, ask = [], benchmark._ask_lerobot
    monkeypatch.setattr(benchmark, "_ask_lerobot", lambda *arguments: asked.append(1) or ask(*arguments))
    flags = {"type": "pusht", "episode_length": "20"}
    first = resolve_env(flags)
    assert first.shortened and resolve_env(flags) == first and len(asked) == 1
    (entry,) = tmp_path.rglob("*.json")
    changed = json.loads(entry.read_text())
    changed["content"]["shortened"] = False
    for count, content in enumerate([json.dumps(changed), "{", "[]"], start=2):
        entry.write_text(content)
        assert resolve_env(flags) == first and len(asked) == count
    monkeypatch.setattr("lerobot_sim_ros.cli.resolving.env_cache.version", lambda _: "9.9")
    assert resolve_env(flags) == first and len(asked) == 5
    assert not resolve_env({"type": "pusht"}).shortened
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))  # No folder can be made there.
    assert resolve_env(flags) == first
