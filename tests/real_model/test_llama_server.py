"""The main job against a real model. Opt in with MINECLAWD_TEST_LLAMA=1.

The first run downloads about 1 GB into pytest's cache: llama.cpp through micromamba, unless `llama-server` is
installed, and SmolLM2-360M-Instruct. So small a model tests the plumbing, not judgement.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from mineclawd_net.server.service import Options, open_server
from mineclawd_net.wire.channels import OpenQuestion, StreamEvent
from tests.support.programs import require
from tests.support.rig import Rig, Transcript, linked, write_settings

pytestmark = pytest.mark.skipif(
    not os.environ.get("MINECLAWD_TEST_LLAMA"), reason="set MINECLAWD_TEST_LLAMA=1"
)

HERE = Path(__file__).parent
REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
LOADS_WITHIN_S = 120


def llama_server(cache):
    program = Path(shutil.which("llama-server") or cache / "llama.cpp" / "bin" / "llama-server")
    if not program.exists():
        create = [require("micromamba"), "create", "-qy", "-p", cache / "llama.cpp", "-c", "conda-forge"]
        subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
    return program


def model_file(cache):
    model, libraries = cache / "model.gguf", cache / "libraries"
    if not model.exists():
        needs = ["gguf", "huggingface_hub", "ml_dtypes", "safetensors"]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-qU", "--target", libraries, *needs], check=True
        )
        environment = os.environ | {"PYTHONPATH": str(libraries)}
        subprocess.run([sys.executable, HERE / "convert.py", REPOSITORY, model], env=environment, check=True)
    return model


@pytest.fixture
def endpoint(pytestconfig, tmp_path):
    cache = pytestconfig.cache.mkdir("real-model")
    command = [llama_server(cache), "-m", model_file(cache), "--offline", "--no-ui", "-c", "8192", "-np", "1"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command += ["--host", "127.0.0.1", "--port", str(port), "--temp", "0", "-n", "200"]
    command += ["--jinja", "--chat-template-file", HERE / "chatml_with_tools.jinja"]
    with (
        (tmp_path / "llama.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until_loaded(f"http://127.0.0.1:{port}/health", process)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def wait_until_loaded(url, process):
    deadline = time.monotonic() + LOADS_WITHIN_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(url, trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.2)
    pytest.fail("llama-server did not start: see llama.log in the test's temporary folder")


async def test_a_wish_for_daytime_sets_the_time(endpoint, tmp_path):
    root = tmp_path / "game"
    write_settings(root, endpoint=endpoint, model="smollm2", contextTokens=8192, requestTimeoutSeconds=500)
    async with open_server(Options([root], port=0)) as server, linked(root) as relay:
        rig = Rig(root, None, server, relay, await relay.join())
        started = time.monotonic()
        rig.steve.type("mclawd make it daytime")
        seen = Transcript()
        while "DONE" not in seen.shape:
            seen += await rig.steve.until(lambda message: isinstance(message, StreamEvent | OpenQuestion))
            if isinstance(seen[-1], OpenQuestion):
                rig.steve.answer(seen[-1].payload(), None)
        print(f"{time.monotonic() - started:.0f} s", relay.commands, seen.shape, repr(seen.text), seen.error)
        assert relay.commands[0] == "time set day"
        assert seen.shape[0] == "START"
        assert seen.shape[-2:] == ["DELTA", "DONE"]
        assert not seen.error
        assert rig.stored()["openAiHistory"][-1]["role"] == "assistant"
