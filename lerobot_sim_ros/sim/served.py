"""A simulator behind lerobot's env server."""

from typing import TYPE_CHECKING

import gymnasium

from ..core.benchmark import Benchmark
from ..core.differences import differences
from ..core.errors import RunError, UsageError
from .simulator import LerobotSimulator, VectorEnv

if TYPE_CHECKING:  # the 'remote' extra
    from lerobot.env_server import EnvClient

SERVER_TIMEOUT_S = 120.0


class ServedSimulator(LerobotSimulator):
    """A simulator in a `lerobot-env-server`, which draws every frame."""

    def _prepare(self) -> None:
        if self._privileged:
            raise UsageError("An env server sends no privileged state, so --agent=expert needs a local simulator.")

    def _open(self, suite: str | None, task_id: int | None) -> VectorEnv:
        from lerobot.env_server import RemoteVectorEnv

        client = server_client(self.benchmark)
        try:
            descriptor = client.describe(suite)
            expected = {name: self.benchmark.sim[name] for name in ("type", "kwargs")}
            if changed := differences(
                expected, {name: descriptor.config[name] for name in expected}, ("the run", "it")
            ):
                raise RunError(f"The env server now runs another environment: {'; '.join(changed)}")
            if self._first is not None and suite is not None:
                self._first.check_suite(suite, descriptor)
            return RemoteVectorEnv(client, 1, suite, task_id, descriptor=descriptor)
        except BaseException:
            client.close()
            raise

    def _bounds(self) -> gymnasium.spaces.Box:
        return self.env.single_action_space


def server_client(benchmark: Benchmark) -> "EnvClient":
    """A connection to the benchmark's env server. The caller closes it."""
    from lerobot.env_server import EnvClient

    options = dict(benchmark.server or {})
    options["deployment"] = options.get("deployment") or benchmark.type
    return EnvClient(timeout_s=SERVER_TIMEOUT_S, **options)
