"""Runs one host against a scripted model, inside a network namespace that has only loopback.

    python model_server.py SCRIPT.json REQUESTS.json COMMAND...

The script is a list of [the end of a tool's name, its arguments]. The model calls each in turn, then says "Done".
"""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8111  # the namespace is new, so any port is free


def tools_in(request):
    """Each tool on offer, with the namespace that OpenAI's API may group it in."""
    offered = list(request.get("tools") or ())
    offered += [tool for item in request.get("input", ()) if isinstance(item, dict) for tool in item.get("tools", ())]
    for tool in offered:
        inner = tool.get("functionDeclarations") or tool.get("tools")
        yield from ({**it, "namespace": tool.get("name")} for it in inner) if inner else [tool]


def anthropic(tool, arguments, turn):
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": tool["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(tool, arguments, turn):
    if not tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    elif tool["type"] == "custom":
        item = {"type": "custom_tool_call", "input": arguments}
    else:
        item = {"type": "function_call", "arguments": json.dumps(arguments)}
    if tool:
        item |= {"call_id": f"call_{turn}", "name": tool["name"], "namespace": tool.get("namespace")}
    return [
        {"type": "response.created", "response": {"id": f"resp_{turn}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{turn}"}},
    ]


def google(tool, arguments, turn):
    part = {"functionCall": {"name": tool["name"], "args": arguments}} if tool else {"text": "Done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


DIALECTS = {"/v1/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        dialect = next((it for end, it in DIALECTS.items() if self.path.partition("?")[0].endswith(end)), None)
        if not dialect:
            return self.send_error(404)
        tool, arguments, turn = None, None, len(self.server.requests)
        if offered := list(tools_in(request)):  # a request with none is the host's own, such as for a title
            self.server.requests.append(request)
            if turn < len(self.server.script):
                ending, arguments = self.server.script[turn]
                tool = next((it for it in offered if it.get("name", "").endswith(ending)), None)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in dialect(tool, arguments, turn):
            named = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{named}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def main(script, requests, *command):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this must run in a namespace with only loopback"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.script, server.requests = json.loads(Path(script).read_text()), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, timeout=240).returncode
    finally:
        Path(requests).write_text(json.dumps(server.requests, indent=1))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
