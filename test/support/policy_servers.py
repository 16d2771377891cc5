"""Starts policy servers on loopback: those of vla-eval and lerobot, and one that speaks openpi's protocol."""

import json
import math
import os
import pickle
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
from harness import Process
from openpi_client import msgpack_numpy
from websockets.sync.server import serve

from lerobot_sim_ros.agents.servers.connection import Target, connect

AXES = ["agent.x", "agent.y"]


@dataclass
class Act:
    """Answers requests that have lerobot's feature names with an ACT checkpoint."""

    path: Path

    @cached_property
    def parts(self):
        import torch
        from lerobot.policies import make_pre_post_processors
        from lerobot.policies.act.modeling_act import ACTPolicy

        torch.set_num_threads(1)
        policy = ACTPolicy.from_pretrained(self.path).eval()
        return policy, *make_pre_post_processors(policy.config, self.path)

    def __call__(self, request):
        import torch
        from lerobot.envs import prepare_canonical_observation

        policy, before, after = self.parts
        arrays = {name: np.array(value)[None] for name, value in request.items() if name != "task"}
        with torch.inference_mode():
            batch = before({**prepare_canonical_observation(arrays), "task": [request["task"]]})
            return after(policy.predict_action_chunk(batch))[0].numpy()


@dataclass
class Noting:
    """Keeps each request in a file, and gives the same actions to all."""

    path: Path
    actions: np.ndarray

    def __call__(self, request):
        with self.path.open("ab") as file:
            pickle.dump(request, file)
        return self.actions

    def requests(self):
        with self.path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)


def dying(infer, last_request):
    """Wrap `infer` so that the process kills itself on the request that follows `last_request`."""
    requests = count(1)

    def infer_or_die(*given, **options):
        if next(requests) > last_request:
            time.sleep(0.5)  # The replies to earlier requests must leave first.
            os.kill(os.getpid(), signal.SIGKILL)
        return infer(*given, **options)

    return infer_or_die


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def openpi_server(port, infer, greeting=None, **options):
    """Return a server whose `infer` gives the actions, or the raw bytes of a reply, or None to hang up."""

    def talk(connection):
        connection.send(msgpack_numpy.packb(greeting or {}))
        for frame in connection:
            try:
                answer = infer(msgpack_numpy.unpackb(frame))
            except Exception:
                connection.send(traceback.format_exc())
                return connection.close(1011)
            if answer is None:
                return connection.close()
            connection.send(answer if isinstance(answer, bytes) else msgpack_numpy.packb({"actions": answer}))

    return serve(talk, "127.0.0.1", port, compression=None, max_size=None, **options)


def _openpi(port, infer, last_request=math.inf, greeting=None):
    openpi_server(port, dying(infer, last_request), greeting).serve_forever()


def _vla_eval(port, infer, chunk_size=None, params=None, gripper=None, last_request=math.inf):
    from vla_eval import specs
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve

    infer = dying(infer, last_request)

    class Server(PredictModelServer):
        def predict(self, obs, ctx):
            return {"actions": infer(obs)}

        def get_observation_params(self):
            return params or {}

        def get_action_spec(self):
            return {"gripper": getattr(specs, gripper)} if gripper else {}

        def get_observation_spec(self):
            return {}

    serve(Server(chunk_size=chunk_size), "127.0.0.1", port)


def _lerobot(port, checkpoint, folder, semantics="pusht-position-v1", seed=0, last_request=math.inf, **execution):
    import torch
    from lerobot.inference import PolicyRunner
    from lerobot.scripts.lerobot_policy_server import serve

    vector = {"shape": [2], "dtype": "float32", "names": AXES, "semantics": "pixels"}
    image = {"name": "observation.image", "shape": [96, 96, 3], "dtype": "uint8", "kind": "rgb", "semantics": "top"}
    config = {
        "deployment": "pusher",
        "semantics": semantics,
        "model": {"repo_or_path": str(checkpoint), "device": "cpu"},
        "features": [{"name": "observation.state", **vector}, image],
        "action_feature": {"name": "action", **vector},
        "execution": {"action_fps": 10, "action_deadline_s": 60, **execution},
        "zenoh": {"listen_endpoints": [f"tcp/127.0.0.1:{port}"]},
    }
    (folder / "server.json").write_text(json.dumps(config))
    reset, PolicyRunner.predict = PolicyRunner.reset, dying(PolicyRunner.predict, last_request)
    PolicyRunner.reset = lambda *given, **options: (torch.manual_seed(seed), reset(*given, **options))
    torch.set_num_threads(1)
    sys.argv = ["lerobot-policy-server", f"--config_path={folder / 'server.json'}"]
    serve()


def _serve(kind, arguments, options):
    {"openpi": _openpi, "vla_eval": _vla_eval, "lerobot": _lerobot}[kind](*arguments, **options)


def start_server(kind, port, *arguments, **options):
    """Start a server and return at once, because the program under test has to wait for it."""
    return Process(_serve, kind, (port, *arguments), options)


def server_flags(kind, port):
    return [f"--policy_server.type={kind}", f"--policy_server.endpoint=127.0.0.1:{port}"]


@contextmanager
def serving(infer, kind="openpi", timeout_s=20, **options):
    port = free_port()
    with openpi_server(port, infer, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Target(kind, f"ws://127.0.0.1:{port}", "", timeout_s, ["sync"], 0, [])


def reply_to(answer, **options):
    with serving(answer, **options) as target, closing(connect(target)) as connection:
        return connection.infer({}, None)
