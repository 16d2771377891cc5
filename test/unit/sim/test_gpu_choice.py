"""Each sim renders on one of the GPUs that CUDA may use."""

from lerobot_sim_ros.sim.mujoco import graphics


def test_sims_take_turns_among_the_gpus_that_cuda_may_use():
    ordinals = [None, 1, None, 0, None]  # Two of four GPUs are ours, and the last device is Mesa's.
    assert [graphics.egl_index(ordinals, number) for number in range(3)] == [3, 1, 3]
    assert graphics.egl_index([None, None], 0) is None
