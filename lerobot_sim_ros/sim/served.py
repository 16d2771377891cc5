"""Connects to a simulator that runs in lerobot's env server."""

from typing import TYPE_CHECKING

import gymnasium

from ..core.benchmark import Benchmark
from ..core.differences import differences
from ..core.errors import RunError, UsageError
from .simulator import LerobotSimulator, VectorEnv

if TYPE_CHECKING:  # This needs the 'remote' extra.
    from lerobot.env_server import EnvClient

SERVER_TIMEOUT_S = 120.0


class ServedSimulator(LerobotSimulator):
    """Controls a simulator that runs in a `lerobot-env-server`. The server renders every frame."""

    def _prepare(self) -> None:
        if self._privileged:
            raise UsageError("An env server sends no privileged state, so --agent=expert needs a local simulator.")

    def _open(self, suite: str | None, task_id: int | None) -> VectorEnv:
        from lerobot.env_server import RemoteVectorEnv

        client = server_client(self.benchmark)
        try:
            descriptor = client.describe(suite)
            expected = {name: self.benchmark.sim[name] for name in ("type", "kwargs")}
            served = {name: descriptor.config[name] for name in expected}
            if changed := differences(expected, served, ("the run", "the server")):
                raise RunError(f"The env server now runs a different environment: {'; '.join(changed)}")
            if self._first is not None and suite is not None:
                self._first.check_suite(suite, descriptor)
            return RemoteVectorEnv(client, 1, suite, task_id, descriptor=descriptor)
        except BaseException:
            client.close()
            raise

    def _bounds(self) -> gymnasium.spaces.Box:
        return self.env.single_action_space


def server_client(benchmark: Benchmark) -> "EnvClient":
    """Open a connection to the benchmark's env server. The caller must close it."""
    from lerobot.env_server import EnvClient

    options = dict(benchmark.server or {})
    options["deployment"] = options.get("deployment") or benchmark.type
    return EnvClient(timeout_s=SERVER_TIMEOUT_S, **options)
