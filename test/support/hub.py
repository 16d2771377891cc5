"""Stands in for the part of the Hugging Face Hub that receives a dataset. It listens on 127.0.0.1 only."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "hf_OnlyForTheStandIn"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Bearer {TOKEN}" and self.path != "/api/validate-yaml":
            return self.reply({"error": "Invalid token"}, 401)
        if self.path == "/api/repos/create":
            hub.repositories.append(asked := json.loads(body))
            return self.reply({"url": f"{hub.url}/datasets/{asked['organization']}/{asked['name']}"})
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            return self.reply({"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]})
        if "/commit/" in self.path:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            hub.files |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            return self.reply({"commitUrl": "datasets/any/name/commit/1", "commitOid": "a" * 40})
        if "/tag/" in self.path:
            hub.tags.append(json.loads(body)["tag"])
        return self.reply({})

    def do_DELETE(self):
        self.reply({})

    def reply(self, content, status=200):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def local_hub():
    """Yield a running server. Its `repositories`, `files` and `tags` hold what it has received."""
    with HTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.url, hub.repositories, hub.files, hub.tags = f"http://127.0.0.1:{hub.server_port}", [], {}, []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


def use_hub(url):
    """Send every request that huggingface_hub makes in this process, or in its forks, to the stand-in.

    HF_ENDPOINT is not enough for that, because huggingface_hub always validates a dataset card at huggingface.co.
    """
    import httpx
    from huggingface_hub import constants, set_client_factory

    def redirect(request):
        request.url = httpx.URL(url).copy_with(raw_path=request.url.raw_path)

    set_client_factory(lambda: httpx.Client(event_hooks={"request": [redirect]}, trust_env=False))
    constants.ENDPOINT, constants.HF_HUB_OFFLINE, constants.HF_HUB_DISABLE_XET = url, False, True
