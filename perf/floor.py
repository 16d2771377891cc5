"""Measures the lower bound on an evaluation's time: physics, rendering and inference in one process, without ROS."""

import json
import sys
import time

from lerobot_sim_ros.core.system.process import prepare_process, reuse_frame_memory


def main() -> None:
    from lerobot_sim_ros.cli.flags.commands import EVAL
    from lerobot_sim_ros.cli.flags.parsing import parse
    from lerobot_sim_ros.cli.resolving.run import resolve_eval
    from lerobot_sim_ros.core.episode.records import Observation
    from lerobot_sim_ros.core.run.header import Header
    from lerobot_sim_ros.sim.opening import open_simulator

    run = resolve_eval(parse(EVAL, sys.argv[1:]))
    cap, sims = (
        run.benchmark.max_episode_steps,
        [open_simulator(run.benchmark.simulator) for _ in range(run.agent.rows)],
    )
    (agent,) = run.agent.make_for_batches(sims[0].description, 1, 1)
    began, cpu_began = time.perf_counter(), time.process_time()
    for keys in Header.of(run, sims[0].description, run.agent_settings(), {}).batches():
        empty = [None] * (len(sims) - len(keys))
        agent.reset([*keys, *empty])
        latest, step = [sim.reset(key, True) for sim, key in zip(sims, keys, strict=False)], 0
        while step < cap and not all(now.done for now in latest):
            asking = [
                None if now.done else Observation("", key, step, now) for key, now in zip(keys, latest, strict=True)
            ]
            decisions = agent.act([*asking, *empty])
            count = min(len(decisions[0].actions), cap - step)
            step += count
            for row in range(len(keys)):
                for number, action in enumerate(decisions[row].actions[:count], start=1):
                    if not latest[row].done:
                        latest[row] = sims[row].step(action, number == count and step < cap)
    print("\nfloor", json.dumps({"wall_s": time.perf_counter() - began, "cpu_s": time.process_time() - cpu_began}))
    for sim in sims:
        sim.close()


if __name__ == "__main__":
    prepare_process()
    reuse_frame_memory()
    main()
