"""Reads datasets with lerobot's own reader, and compares them."""

import numpy as np

from lerobot_sim_ros.storage.datasets.layout import Index


def open_dataset(root):
    from lerobot.datasets import LeRobotDataset

    return LeRobotDataset("test/dataset", root=root, video_backend="pyav")


def columns(dataset):
    return {name: np.array(values) for name, values in dataset.hf_dataset.with_format(None)[:].items()}


def picture(dataset, index, camera):
    return dataset[index][camera].permute(1, 2, 0).numpy() * 255


def keys(root):
    return [entry.key for entry in Index.read(root).episodes]


def assert_same_dataset(root, expected_root):
    assert sorted(path.name for path in root.iterdir()) == ["data", "meta", "videos"]
    dataset, expected = open_dataset(root), open_dataset(expected_root)
    assert keys(root) == keys(expected_root)
    assert (dataset.meta.robot_type, dataset.fps) == (expected.meta.robot_type, expected.fps)
    assert dataset.features == expected.features and list(dataset.meta.tasks.index) == list(expected.meta.tasks.index)
    np.testing.assert_equal(columns(dataset), columns(expected))
    for index in range(0, len(dataset), 7):
        for camera in dataset.meta.camera_keys:
            np.testing.assert_array_equal(picture(dataset, index, camera), picture(expected, index, camera))
