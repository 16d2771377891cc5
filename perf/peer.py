"""Runs `lerobot-eval` without videos, and prints the start and end time of each reset and step as its last line."""

import json
import time
from collections.abc import Callable
from typing import Any


def main() -> None:
    from lerobot.scripts import lerobot_eval
    from lerobot.sim import LocalVectorEnv

    calls: list[tuple[str, float, float]] = []

    def noting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began = time.time()
            result = method(*arguments, **options)
            calls.append((method.__name__, began, time.time()))
            return result

        return call

    LocalVectorEnv.reset, LocalVectorEnv.step = noting(LocalVectorEnv.reset), noting(LocalVectorEnv.step)
    evaluate = lerobot_eval.eval_policy_all
    lerobot_eval.eval_policy_all = lambda **options: evaluate(**{**options, "max_episodes_rendered": 0})
    lerobot_eval.main()
    print(f"\ncalls {json.dumps(calls)}")


if __name__ == "__main__":
    main()
