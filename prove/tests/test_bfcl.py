"""`--prove --suite bfcl` with scripted models. Run it with a Python that has BFCL, and `tool-guardian` on PATH.

BFCL_SAMPLE sets how many tasks each arm gets, and BFCL_ARMS the arms.
"""

import ast
import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from bfcl_eval.constants.executable_backend_config import CLASS_FILE_PATH_MAPPING

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent / "src/bfcl"))
bridge = importlib.import_module("bridge")

TASKS = bridge.all_tasks()
SAMPLE = os.environ.get("BFCL_SAMPLE", "8")
ARMS = os.environ.get("BFCL_ARMS", "direct,router,compact,extreme,native,auto")
SEED = 3


def parsed(task, call):
    """Returns the server, the tool and the named arguments of a call that BFCL wrote as Python."""
    tree = ast.parse(call, mode="eval").body
    for server in task["involved_classes"]:
        simulator = getattr(importlib.import_module(CLASS_FILE_PATH_MAPPING[server]), server)
        if method := getattr(simulator, tree.func.id, None):
            names = list(inspect.signature(method).parameters)[1:]
            arguments = dict(zip(names, map(ast.literal_eval, tree.args), strict=False))
            return server, tree.func.id, arguments | {word.arg: ast.literal_eval(word.value) for word in tree.keywords}
    raise AssertionError(call)


def as_offered(request, server, tool, arguments):
    offered = {entry["function"]["name"]: entry["function"] for entry in request["tools"]}
    for name in (f"{server}_{tool}", tool):
        if name in offered:
            return name, arguments
    if "tool_ref" in offered["call_tool"]["parameters"]["properties"]:
        return "call_tool", {"tool_ref": f"{server}.{tool}", "arguments": arguments}
    return "call_tool", {"server": server, "tool": tool, "args": arguments}


def making(calls_of):
    """Returns a model that makes the calls of each turn, two in a request. A trial's seed tells it the task."""

    def model(request):
        task = TASKS[request["seed"] - SEED]
        roles = [message["role"] for message in request["messages"]]
        calls = calls_of(task)[roles.count("user") - 1]
        since_prompt = roles[::-1].index("user")
        made = roles[len(roles) - since_prompt :].count("tool")
        if made == len(calls):
            return {"content": "Done."}
        offered = [as_offered(request, *call) for call in calls[made : made + 2]]
        return {"tool_calls": [{"function": {"name": name, "arguments": json.dumps(args)}} for name, args in offered]}

    return model


def right_calls(task):
    return [[parsed(task, call) for call in turn] for turn in bridge.right_calls(task["id"])]


def prove(model, arms, sample=SAMPLE):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": model(request)}]}).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = f"--url 127.0.0.1:{server.server_port} --model scripted --seed {SEED} --sample {sample} --arms {arms}"
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        command = ["tool-guardian", "--prove", "--suite", "bfcl", "--json", *flags.split()]
        run = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
        server.shutdown()
    assert run.returncode in (0, 1), run.stderr
    trials = json.loads(run.stdout)["trials"]
    assert len(trials) == int(sample) * len(arms.split(","))
    return trials


class Bfcl(unittest.TestCase):
    maxDiff = None

    def test_its_right_calls_pass_in_every_arm(self):
        failed = [trial for trial in prove(making(right_calls), ARMS) if not trial["passed"]]
        causes = [(trial["task"], trial["arm"], trial["cause"], trial["detail"]) for trial in failed]
        self.assertEqual(causes, [])

    def test_doing_nothing_fails(self):
        trials = prove(lambda request: {"content": "All done."}, "direct")
        self.assertEqual({trial.get("cause") for trial in trials}, {"never used a tool"})

    def test_leaving_out_the_last_call_fails(self):
        def all_but_the_last(task):
            turns = right_calls(task)
            next(turn for turn in reversed(turns) if turn).pop()
            return turns

        self.assertEqual([trial["passed"] for trial in prove(making(all_but_the_last), "router", 4)], [False] * 4)

    def test_what_a_model_writes_is_never_run_as_python(self):
        with tempfile.TemporaryDirectory() as folder:
            mark = Path(folder, "ran")
            code = f"open({str(mark)!r}, 'w')"

            def with_code(task):
                server, tool, _ = next(call for turn in right_calls(task) for call in turn)
                calls = [(server, tool, {f"a={code}, b": 1}), (server, tool, {"a": f"' + {code} + '"})]
                return [calls] * len(task["question"])

            [trial] = prove(making(with_code), "direct", 1)
            self.assertIn("has no argument", json.dumps(trial["transcript"]))
            self.assertFalse(mark.exists())


if __name__ == "__main__":
    unittest.main()
