"""`lerobot-eval`, which also prints when it takes its first step. `--no-videos` first turns its videos off."""

import sys
import time
from typing import Any

from lerobot.scripts import lerobot_eval
from lerobot.sim import LocalVectorEnv

if __name__ == "__main__":
    step, evaluate = LocalVectorEnv.step, lerobot_eval.eval_policy_all

    def first_step(env: LocalVectorEnv, actions: Any) -> Any:
        LocalVectorEnv.step = step
        print(f"\nfirst step at {time.time()}", flush=True)
        return step(env, actions)

    LocalVectorEnv.step = first_step
    if sys.argv[1] == "--no-videos":
        del sys.argv[1]
        lerobot_eval.eval_policy_all = lambda **options: evaluate(**{**options, "max_episodes_rendered": 0})
    lerobot_eval.main()
