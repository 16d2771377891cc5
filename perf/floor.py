"""The floor: physics, plus the frames and inferences that the policy needs, in one process with no ROS."""

import sys
import time

from lerobot_sim_ros.core.process import prepare_process
from lerobot_sim_ros.ros.nodes import reuse_frame_memory


def main() -> None:
    from lerobot_sim_ros.cli.commands import EVAL
    from lerobot_sim_ros.cli.flags import parse
    from lerobot_sim_ros.cli.resolve import resolve_eval
    from lerobot_sim_ros.core.header import EpisodeGrid
    from lerobot_sim_ros.core.records import Observation
    from lerobot_sim_ros.sim.simulator import open_simulator

    run = resolve_eval(parse(EVAL, sys.argv[1:]))
    cap, simulator = run.benchmark.max_episode_steps, open_simulator(run.benchmark.simulator)
    (agent,) = run.agent.make(simulator.description, 1)
    start = time.perf_counter()
    for key in EpisodeGrid(run.episodes.n_episodes, run.episodes.seed, cap, [0.0]).keys(simulator.description):
        agent.reset(key)
        time_step, step = simulator.reset(key, True), 0
        while not time_step.done and step < cap:
            actions = agent.act(Observation("", key, step, time_step)).actions
            for number, action in enumerate(actions, start=1):
                if not time_step.done and step < cap:
                    step += 1
                    time_step = simulator.step(action, number == len(actions) and step < cap)
    print(f"\nfloor {time.perf_counter() - start}")
    simulator.close()


if __name__ == "__main__":
    prepare_process()
    reuse_frame_memory()
    main()
