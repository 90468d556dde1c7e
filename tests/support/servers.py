"""Real llama.cpp and Valkey servers, which can be stopped and started again on the same port."""

import subprocess

import httpx
import redis

from tests.support.programs import TOOLS, eventually, free_port, get, missing, require, stop

MODEL_FOLDER = TOOLS / "smollm2"


def model_folder():
    return MODEL_FOLDER if (MODEL_FOLDER / "shallow.gguf").exists() else missing("the test model")


class Server:
    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(list(map(str, self.command())), **quiet)
        eventually(lambda: self.process.poll() is not None or self.is_up())
        assert self.process.poll() is None
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        stop(self.process)


class Llama(Server):
    def __init__(self, window=2048, model="shallow", options=()):
        super().__init__()
        self.window, self._model, self._options = window, model, options
        self.url = f"http://127.0.0.1:{self.port}"
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def command(self):
        model = "-m", model_folder() / f"{self._model}.gguf", "--alias", "smollm2", *self._options
        return require("llama-server"), *model, "-c", self.window, "-np", 1, "--port", self.port

    def is_up(self):
        return get(self.port, "/health").is_success

    def backend(self, name="pool"):
        return {"name": name, "kind": "llama.cpp", "url": self.url}

    def prompt_tokens(self, body):
        """What the server would report for a request, without running it."""
        prompt = (
            self._http.post("/apply-template", content=body).raise_for_status().json()["prompt"]
        )
        return len(
            self._http.post("/tokenize", json={"content": prompt, "add_special": True}).json()[
                "tokens"
            ]
        )


class Valkey(Server):
    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)

    def command(self):
        return require("valkey-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""

    def is_up(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
