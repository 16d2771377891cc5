"""Records a few PushT episodes, trains a small ACT policy on them, and scores the policy in memory during training.

The script finishes in about a minute on a CPU, which is far too little training to learn the task.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.datasets import LeRobotDataset, LeRobotDatasetMetadata, resolve_delta_timestamps
from lerobot.policies import make_policy, make_policy_config, make_pre_post_processors

import lerobot_sim_ros

STEPS, SCORE_EVERY = 20, 10
EVALUATION = {"env.type": "pusht", "eval.n_episodes": 3, "eval.max_episode_steps": 40}


class Demonstrator:
    """Moves PushT's pusher to the middle of the table. Any object with `reset` and `act` methods can be an agent."""

    def reset(self, key: lerobot_sim_ros.EpisodeKey) -> None:
        pass

    def act(self, observation: dict[str, Any]) -> np.ndarray:
        state = observation["observation.state"]
        return state + np.clip(256 - state, -10, 10)


folder = Path(tempfile.mkdtemp(prefix="training_loop_"))
recording = {"repo_id": "example/push", "root": folder / "data", "num_episodes": 3, "episode_time_s": 3, "video": False}
root = lerobot_sim_ros.record({"robot.env.type": "pusht", "dataset": recording}, agent=Demonstrator())

torch.manual_seed(0)
small = {"dim_model": 64, "n_heads": 2, "dim_feedforward": 128, "n_encoder_layers": 1, "use_vae": False}
config = make_policy_config("act", chunk_size=10, n_action_steps=10, pretrained_backbone_weights=None, **small)
metadata = LeRobotDatasetMetadata("example/push", root)
dataset = LeRobotDataset("example/push", root, delta_timestamps=resolve_delta_timestamps(config, metadata))
policy = make_policy(config, ds_meta=metadata)
preprocessor, postprocessor = make_pre_post_processors(config, dataset_stats=metadata.stats)
optimizer = torch.optim.AdamW(policy.parameters(), lr=1e-3)
sampler = torch.utils.data.RandomSampler(dataset, replacement=True, num_samples=8 * STEPS)

policy.train()
scores = []
for step, batch in enumerate(torch.utils.data.DataLoader(dataset, batch_size=8, sampler=sampler), start=1):
    loss, _ = policy(preprocessor(batch))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % SCORE_EVERY == 0:  # evaluate() restores the policy's train mode and the state of the random generators.
        settings = {**EVALUATION, "output_dir": folder / f"step_{step}"}
        results = lerobot_sim_ros.evaluate(settings, policy, preprocessor=preprocessor, postprocessor=postprocessor)
        print(f"step {step}: loss {loss.item():.3f}, success {results.pc_success:.0f}%, in {results.folder}")
        scores.append(results)

comparison = lerobot_sim_ros.compare(scores[0], scores[-1])
print(f"last against first: {comparison.difference:+.0f} points, p = {comparison.p_value:.2f}")
