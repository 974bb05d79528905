"""The peers, each used as its manual shows. This file runs in their Python, and imports nothing of ours.

Arguments come as JSON on stdin. Each task warms up first, as our side does, and returns its CPU seconds.
"""

import asyncio
import json
import sys
import time
from typing import Any

from openai import AsyncOpenAI

MODEL = "gpt-5.2"


async def start(client: AsyncOpenAI) -> float:
    """The monotonic time at which there is a client."""
    return time.monotonic()


async def read(client: AsyncOpenAI, warm_up: str, prompts: list[str], answer: str) -> float:
    """The openai SDK reads all the streams at once, and does nothing with them."""

    async def one(prompt: str) -> str:
        stream = await client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "user", "content": prompt}],
            stream=True,
            stream_options={"include_usage": True},
        )
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices])

    await one(warm_up)
    before = time.process_time()
    answers = await asyncio.gather(*map(one, prompts))
    used = time.process_time() - before
    assert set(answers) == {answer}, "the SDK lost a token"
    return used


async def rounds(client: AsyncOpenAI, request: str, prompts: list[str], calls: int, result: str) -> float:
    """openai-agents runs with the instructions, tools and history of our `request`, and saves nothing."""
    import agents

    agents.set_tracing_disabled(True)
    sent = json.loads(request)
    system, *history, _ = sent["messages"]
    items = [item for message in history for item in _items(message)]
    made: list[str] = []

    async def invoke(context: object, arguments: str) -> str:
        made.append(json.loads(arguments)["command"])
        return result

    functions = [tool["function"] for tool in sent["tools"]]
    agent = agents.Agent(
        name="MineClawd",
        instructions=system["content"],
        model=agents.OpenAIChatCompletionsModel(MODEL, client),
        tools=[
            agents.FunctionTool(
                each["name"], each["description"], each["parameters"], invoke, strict_json_schema=False
            )
            for each in functions
        ],
    )

    async def one(prompt: str) -> None:
        run = agents.Runner.run_streamed(agent, [*items, {"role": "user", "content": prompt}], max_turns=100)
        async for _ in run.stream_events():
            pass

    await one(prompts[0])
    before = time.process_time()
    for prompt in prompts[1:]:
        await one(prompt)
    used = time.process_time() - before
    assert len(made) == calls, "openai-agents lost a call"
    return used


def _items(message: dict[str, Any]) -> list[Any]:
    if message["role"] == "tool":
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        ]
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    if not calls:
        return [message]
    # In this form the text and its calls become one message again.
    text = {"type": "output_text", "text": message["content"], "annotations": []}
    return [
        {"type": "message", "role": "assistant", "id": "msg", "status": "completed", "content": [text]},
        *calls,
    ]


async def main(task: str, endpoint: str, key: str, **arguments: Any) -> None:
    async with AsyncOpenAI(base_url=endpoint, api_key=key, max_retries=0) as client:
        print(json.dumps(await globals()[task](client, **arguments)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], **json.load(sys.stdin)))
