"""The floor: physics, plus the frames and inferences that the policy needs, in one process with no ROS."""

import sys
import time

from lerobot_sim_ros.cli import prepare_process
from lerobot_sim_ros.ros.nodes import reuse_frame_memory


def main() -> None:
    from lerobot_sim_ros.agents.factory import make_agents
    from lerobot_sim_ros.cli.agent import resolve_agent
    from lerobot_sim_ros.cli.benchmark import resolve_env
    from lerobot_sim_ros.cli.flags import parse
    from lerobot_sim_ros.cli.usage import EVAL
    from lerobot_sim_ros.records import Observation
    from lerobot_sim_ros.scoring.journal import Protocol
    from lerobot_sim_ros.sim.simulator import open_simulator

    flags = parse(EVAL, sys.argv[1:])
    env, cap = resolve_env(flags.group("env")), flags["eval.max_episode_steps"]
    simulator = open_simulator(env.benchmark)
    (agent,) = make_agents(resolve_agent(flags, env).spec, simulator.description, 1)
    start = time.perf_counter()
    for key in Protocol(flags["eval.n_episodes"], flags["seed"], cap, [0.0]).keys(simulator.description):
        agent.reset(key)
        frame, step = simulator.reset(key, True), 0
        while not frame.done and step < cap:
            actions = agent.act(Observation("", key, step, frame)).actions
            for number, action in enumerate(actions, start=1):
                if not frame.done and step < cap:
                    step += 1
                    frame = simulator.step(action, number == len(actions) and step < cap)
    print(f"\nfloor {time.perf_counter() - start}")
    simulator.close()


if __name__ == "__main__":
    prepare_process()
    reuse_frame_memory()
    main()
