"""The batch size follows from the agent, the device and the number of episodes."""

from lerobot_sim_ros.agents.checkpoint.kind import CheckpointKind
from lerobot_sim_ros.cli.resolving.batch_size import with_batch_size
from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.run.spec import BenchmarkSpec, Episodes, RunSpec


def test_the_default_on_a_gpu_is_16_unless_the_episodes_or_the_shards_need_less():
    on_gpu = CheckpointKind(overrides={"device": "cuda"})
    pusht = BenchmarkSpec(Benchmark("pusht", {"type": "gym", "kwargs": {"gym_id": "gym_pusht/PushT-v0"}}))

    def chosen(n_episodes, shards=1):
        agent = with_batch_size(RunSpec(pusht, episodes=Episodes(n_episodes, shard=(0, shards))), [on_gpu], 0).agent
        return agent.rows, agent.footprint.may_shrink

    assert [chosen(50), chosen(10), chosen(500, 8), chosen(50, 8)] == [(16, True), (10, True), (16, False), (7, False)]
