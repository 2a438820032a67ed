"""A real model in a real Ollama. Run it with `prove/ollama/run granite-4.0-350m`, and `tool-guardian` on PATH."""

import json
import subprocess
import unittest


class Ollama(unittest.TestCase):
    def test_the_model_calls_a_tool_directly_and_through_the_router(self):
        flags = "--prove --json --seed 1 --temperature 0 --max-tokens 128 --arms direct,compact"
        run = subprocess.run(["tool-guardian", *flags.split()], capture_output=True, text=True)
        # So small a model gets some of the tasks wrong, which is exit code 1.
        self.assertIn(run.returncode, (0, 1), run.stderr)
        trials = json.loads(run.stdout)["trials"]
        for arm in ("direct", "compact"):
            messages = [message for trial in trials if trial["arm"] == arm for message in trial["transcript"]]
            results = [message["content"] for message in messages if message["role"] == "tool"]
            # Only a server's prepared replies have these words, so a call has reached one.
            has_reached_a_server = any("x-trace" in result or "etag" in result for result in results)
            self.assertTrue(has_reached_a_server, f"no call reached a server in {arm}:\n{run.stderr}")


if __name__ == "__main__":
    unittest.main()
