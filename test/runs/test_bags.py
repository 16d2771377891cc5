"""Bags in every form give their whole episodes, and other people's readers open ours."""

import random
import shutil
from collections import Counter
from dataclasses import replace

import pytest
import zstandard
from harness import files
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from lerobot_sim_ros import msg
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.ros import convert
from lerobot_sim_ros.storage.bags.codec import decode, encode_description, encode_episode, typestore
from lerobot_sim_ros.storage.bags.contents import Bag
from lerobot_sim_ros.storage.bags.reader import BagReader, RawMessage
from lerobot_sim_ros.storage.bags.writer import seal, start_file


@pytest.fixture(scope="module")
def full_bag(pusht_recording):
    return pusht_recording[1].with_name("dataset_bag")


@pytest.fixture(scope="module")
def messages(full_bag):
    return list(BagReader(full_bag).messages())


def write_foreign(folder, messages, storage=StoragePlugin.MCAP, compression=CompressionMode.NONE):
    """With the `rosbags` writer, which shares no code with ours."""
    writer, connections = Writer(folder, version=9, storage_plugin=storage), {}
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for message in messages:
            if message.topic not in connections:
                connections[message.topic] = writer.add_connection(message.topic, message.type, typestore=typestore())
            writer.write(connections[message.topic], message.time_ns, message.data)
    return folder


def contents(path):
    bag = Bag(path)
    return [(item.key, item.has_frames, bag.load(item).actions.tobytes()) for item in bag.episodes]


def chatter(count):
    hello = typestore().serialize_cdr(typestore().types["std_msgs/msg/String"]("hello"), "std_msgs/msg/String")
    return [RawMessage("/chatter", "std_msgs/msg/String", n, bytes(hello)) for n in range(count)]


def test_independent_readers_decode_every_message(full_bag):
    with (full_bag / "bag_0.mcap").open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        decoded = [(channel, message) for _, channel, _, message in reader.iter_decoded_messages()]
    counts = Counter(channel.topic for channel, _ in decoded)
    assert counts == {"/sim/description": 1, "/sim/observation": 4 * 41, "/sim/action": 4 * 40, "/sim/episode": 4}
    channel, description = decoded[0]
    assert description.robot_type == "sim_robot" and "transient_local" in channel.metadata["offered_qos_profiles"]
    assert all(len(m.images[0].image.data) == 96 * 96 * 3 for c, m in decoded if c.topic == "/sim/observation")
    with AnyReader([full_bag]) as reader:  # This reader goes by metadata.yaml.
        assert {connection.topic: connection.msgcount for connection in reader.connections} == counts
        assert sum(1 for link, _, data in reader.messages() if reader.deserialize(data, link.msgtype)) == len(decoded)


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("compression", [CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_every_storage_and_compression_with_and_without_metadata(storage, compression, full_bag, messages, tmp_path):
    bag = write_foreign(tmp_path / "bag", [*chatter(3), *messages], storage, compression)
    assert contents(bag) == contents(full_bag) and len(contents(bag)) == 4
    (bag / "metadata.yaml").unlink()
    (bare,) = bag.iterdir()
    assert contents(bag) == contents(bare) == contents(full_bag)


def test_split_files(full_bag, messages, tmp_path):
    (tmp_path / "bag").mkdir()
    # There are more than ten pieces, so 10 must sort after 2.
    for number, start in enumerate(range(0, len(messages), 25)):
        piece = write_foreign(tmp_path / f"piece{number}", messages[start : start + 25])
        next(piece.glob("*.mcap")).rename(tmp_path / f"bag/run_{number}.mcap")
    assert contents(tmp_path / "bag") == contents(full_bag)


def test_several_sims_in_other_namespaces_with_meaningless_times(full_bag, messages, tmp_path):
    second_starts = [i for i, message in enumerate(messages) if message.topic.endswith("episode")][1] + 1
    left = [replace(m, topic=m.topic.replace("/sim", "/cell/a"), time_ns=5) for m in messages[:second_starts]]
    right = [replace(m, topic=m.topic.replace("/sim", ""), time_ns=5) for m in [*messages[second_starts:], messages[0]]]
    chance, mixed = random.Random(0), []
    while left or right:
        mixed.append(chance.choice([side for side in (left, right) if side]).pop(0))
    assert contents(write_foreign(tmp_path / "bag", mixed)) == contents(full_bag)


def test_a_start_in_mid_episode_is_skipped_and_said(full_bag, messages, tmp_path):
    bag = write_foreign(tmp_path / "bag", [messages[0], *messages[20:]])
    assert contents(bag) == contents(full_bag)[1:] and "mid-episode" in Bag(bag).notes[0]


def test_a_bag_without_our_topics_lists_what_it_holds(tmp_path):
    with pytest.raises(UsageError, match=r"/chatter \(std_msgs/msg/String\): 3 messages"):
        contents(write_foreign(tmp_path / "bag", chatter(3)))


@pytest.mark.parametrize("form", ["ours.mcap", "theirs.mcap", "theirs.mcap.zstd", "theirs.db3"])
def test_a_file_cut_at_any_byte_gives_whole_episodes_or_a_message(form, full_bag, messages, tmp_path):
    storage = StoragePlugin.SQLITE3 if form.endswith("db3") else StoragePlugin.MCAP
    source = full_bag if form.startswith("ours") else write_foreign(tmp_path / "bag", messages, storage)
    whole = next(path for path in source.iterdir() if path.name != "metadata.yaml").read_bytes()
    whole = zstandard.compress(whole) if form.endswith("zstd") else whole
    expected, counts = contents(full_bag), []
    for size in [0, 5, *sorted(random.Random(1).sample(range(len(whole)), 15)), len(whole) - 1, len(whole)]:
        (tmp_path / form).write_bytes(whole[:size])
        try:
            found = contents(tmp_path / form)
        except UsageError as error:
            assert "no complete episode" in str(error)
            found = []
        assert found == expected[: len(found)]
        counts.append(len(found))
    assert counts == sorted(counts) and counts[-1] == 4
    assert form != "ours.mcap" or set(counts) == {0, 1, 2, 3, 4}


def test_sealing_gives_a_cut_file_its_index(full_bag, tmp_path):
    whole = (full_bag / "bag_0.mcap").read_bytes()
    (tmp_path / "bag_0.mcap").write_bytes(whole[: len(whole) * 2 // 3])
    before = contents(tmp_path)
    seal(tmp_path)
    with AnyReader([tmp_path]) as reader:
        assert reader.topics["/sim/episode"].msgcount == len(before) > 0
    assert contents(tmp_path) == before


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_finished_bag_that_lost_messages_is_damaged_and_one_that_was_killed_is_not(storage, messages, tmp_path):
    bag = write_foreign(tmp_path / "bag", messages, storage)
    (file,) = (path for path in bag.iterdir() if path.name != "metadata.yaml")
    if storage is StoragePlugin.MCAP:
        file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    else:  # The file is intact, but has fewer messages than the metadata says.
        next(write_foreign(tmp_path / "fewer", messages[:200], storage).glob("*.db3")).replace(file)
    for path in (bag, file):
        (damage,) = Bag(path).reader.damage
        assert file.name in damage
    (bag / "metadata.yaml").unlink()
    assert not Bag(bag).reader.damage


def test_a_new_file_follows_the_highest_number_and_a_foreign_bag_is_left_alone(full_bag, messages, tmp_path):
    (tmp_path / "ours").mkdir()
    shutil.copy(full_bag / "bag_0.mcap", tmp_path / "ours/bag_1.mcap")
    start_file(tmp_path / "ours").close()
    assert sorted(path.name for path in (tmp_path / "ours").glob("*.mcap")) == ["bag_1.mcap", "bag_2.mcap"]
    assert contents(tmp_path / "ours") == contents(full_bag)
    for name, storage in (("a", StoragePlugin.MCAP), ("b", StoragePlugin.SQLITE3)):
        theirs = write_foreign(tmp_path / name / "bag", [*chatter(3), *messages[:9]], storage)
        before = files(theirs)
        for number in (None, 0):
            with pytest.raises(UsageError, match="did not write"):
                start_file(theirs, number)
        assert files(theirs) == before


def test_rclpy_and_rosbags_agree_on_every_message(messages):
    """A bag is written by either, and read by `rosbags` here and by rclpy's C code in `ros2 bag play`."""
    codecs = {
        "SimDescription": (encode_description, convert.description_message),
        "Episode": (encode_episode, convert.episode_message),
        "Observation": (None, convert.observation_message),
    }
    compared = Counter()
    for raw in messages:
        if (name := raw.type.rpartition("/")[2]) in codecs:
            (encode, to_rclpy), original = codecs[name], deserialize_message(raw.data, getattr(msg, name))
            assert to_rclpy(decode(raw)) == original
            assert not encode or deserialize_message(encode(raw.topic, decode(raw)).data, type(original)) == original
            compared[name] += 1
    assert compared.keys() == codecs.keys()
