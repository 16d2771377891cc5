"""Commands that name no step are counted, so that a surplus command is noticed."""

from lerobot_sim_ros.robot.command_count import CommandCount


def test_each_source_may_answer_an_open_turn_once():
    count = CommandCount()
    assert count.is_surplus("arm", 50)
    count.open_turn(100)
    assert not count.is_surplus("arm", 150)
    count.answered.add("arm")
    assert count.is_surplus("arm", 160) and not count.is_surplus("hand", 160)
    count.close_turn()
    assert count.is_surplus("hand", 170)
    count.open_turn(200)
    assert not count.is_surplus("arm", 250)


def test_a_command_that_arrived_before_its_turn_is_surplus_unless_its_time_is_unknown():
    count = CommandCount()
    count.open_turn(100)
    assert [count.is_surplus("arm", received_ns) for received_ns in (99, 100, 0)] == [True, False, False]


def test_a_command_between_episodes_is_late_only_if_the_last_episode_ran_to_its_end():
    count = CommandCount()
    count.on_command_between_episodes()
    assert not count.has_late_command
    count.expects_silence = True
    count.on_command_between_episodes()
    assert count.has_late_command
