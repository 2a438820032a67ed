"""A real model in a real Ollama. Run it with `prove/ollama/run granite-4.0-350m`, and `tool-guardian` on PATH."""

import json
import os
import re
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

CATALOGUES = Path(__file__).parents[2] / "fixtures/catalogues"


class Ollama(unittest.TestCase):
    def test_the_model_calls_a_tool_directly_and_through_the_router_and_the_proxy(self):
        flags = "--prove --json --seed 1 --temperature 0 --max-tokens 128 --arms direct,compact,proxy"
        run = subprocess.run(["tool-guardian", *flags.split()], capture_output=True, text=True)
        # So small a model gets some of the tasks wrong, which is exit code 1.
        self.assertIn(run.returncode, (0, 1), run.stderr)
        trials = json.loads(run.stdout)["trials"]
        for arm in ("direct", "compact", "proxy"):
            messages = [message for trial in trials if trial["arm"] == arm for message in trial["transcript"]]
            results = [message["content"] for message in messages if message["role"] == "tool"]
            # Only a server's prepared replies have these words, so a call has reached one.
            has_reached_a_server = any("x-trace" in result or "etag" in result for result in results)
            self.assertTrue(has_reached_a_server, f"no call reached a server in {arm}:\n{run.stderr}")

    def test_among_all_recorded_tools_the_model_calls_the_right_one_through_the_proxy(self):
        tools = [
            {"type": "function", "function": {"name": f"{path.stem}__{tool['name']}", **described(tool)}}
            for path in sorted(CATALOGUES.glob("*.json"))
            for tool in json.loads(path.read_text())["tools"]
        ]
        request = {
            "model": os.environ["TOOL_GUARDIAN_PROVE_MODEL"],
            "messages": [{"role": "user", "content": "What is the current time in the timezone Asia/Tokyo?"}],
            "tools": tools,
            "options": {"temperature": 0, "num_predict": 128},
        }
        home = self.enterContext(tempfile.TemporaryDirectory())
        command = ["tool-guardian", "proxy", "--listen", "0", "--upstream", os.environ["TOOL_GUARDIAN_PROVE_URL"]]
        environment = {"HOME": home, "PATH": os.environ["PATH"]}
        proxy = self.enterContext(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
        self.addCleanup(proxy.terminate)
        origin = next(found[1] for line in proxy.stderr if (found := re.search("listening on (.*?),", line)))

        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{origin}/api/chat", json.dumps(request).encode()) as stream:
            events = [json.loads(line) for line in stream]
        calls = [call["function"] for event in events for call in event["message"].get("tool_calls", [])]
        self.assertEqual([call["name"] for call in calls], ["time__get_current_time"], events)
        self.assertLess(events[-1]["prompt_eval_count"], 2000)


def described(tool):
    return {"description": tool.get("description", ""), "parameters": tool["inputSchema"]}


if __name__ == "__main__":
    unittest.main()
