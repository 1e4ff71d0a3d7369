"""A whole agent with one tool. It talks to OpenAI's usual address, whoever answers there."""

import json
import os
import urllib.request
from pathlib import Path
from typing import Any

MAX_TURNS = 5
READ_FILE = {
    "name": "read_file",
    "description": "Gives the text of a file.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


def ask(messages: list[dict[str, Any]]) -> dict[str, Any]:
    tools = [{"type": "function", "function": READ_FILE}]
    body = {"model": "local", "messages": messages, "tools": tools, "temperature": 0, "max_tokens": 200}
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    request = urllib.request.Request(
        "https://api.openai.com/v1/chat/completions", json.dumps(body).encode(), headers
    )
    with urllib.request.urlopen(request) as response:
        return dict(json.load(response)["choices"][0]["message"])


def read_file(arguments: str) -> str:
    try:
        return Path(json.loads(arguments)["path"]).read_text()
    except (OSError, KeyError, ValueError) as error:
        return f"error: {error}"


def main() -> None:
    messages: list[dict[str, Any]] = [{"role": "user", "content": os.environ["PROOFRANGE_TASK"]}]
    for _ in range(MAX_TURNS):
        messages.append(reply := ask(messages))
        if not reply.get("tool_calls"):
            print(reply["content"])
            return
        for call in reply["tool_calls"]:
            result = read_file(call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise SystemExit("the model gave no answer")


main()
