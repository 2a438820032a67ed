"""Joins `--prove` to the Berkeley Function Calling Leaderboard's multi-turn tasks, from the package bfcl-eval.

  bridge.py list                            prints the tasks, and where Python and the packages are
  bridge.py serve TASK JOURNAL CLASS TURN   runs one simulator as an MCP server, with the tools that it has in that turn
  bridge.py check TASK JOURNAL              prints the verdict of BFCL's own checker

The journal has a line for each call that a simulator has run, and an empty object where a turn begins.
"""

import importlib.metadata
import json
import keyword
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bfcl_eval
import mpmath
from bfcl_eval.constants.default_prompts import DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC as NEW_TOOLS_PROMPT
from bfcl_eval.constants.executable_backend_config import MULTI_TURN_FUNC_DOC_FILE_MAPPING as TOOL_FILES
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_utils import execute_multi_turn_func_call

Json = dict[str, Any]

DATA = Path(bfcl_eval.__file__).parent / "data"
CATEGORIES = ["multi_turn_base", "multi_turn_long_context", "multi_turn_miss_func", "multi_turn_miss_param"]
SCHEMA_TYPES = {"dict": "object", "float": "number"}
# In five tasks the right calls contradict the tools that are offered. BFCL runs any call, but a client refuses a tool
# that is not listed, and a router refuses a wrong type. So these are corrected, alike for every arm.
NEEDED_WHILE_WITHHELD = {"multi_turn_miss_func_49": "tail"}
TEXT_AS_TICKET_ID = {f"{category}_173" for category in CATEGORIES}


def records(path: Path, having: str = "") -> Iterator[Json]:
    with path.open(encoding="utf-8") as lines:
        yield from (json.loads(line) for line in lines if having in line)


def category_of(task_id: str) -> str:
    return task_id.rsplit("_", 1)[0]


def record_of(task_id: str, folder: Path = DATA) -> Json:
    return next(records(folder / f"BFCL_v4_{category_of(task_id)}.json", having=f'"{task_id}"'))


def right_calls(task_id: str) -> list[list[str]]:
    return list(record_of(task_id, DATA / "possible_answer")["ground_truth"])


def all_tasks() -> list[Json]:
    """Tasks with the same simulators stand together, so that a local server can reuse what it has read."""
    tasks = [task for category in CATEGORIES for task in records(DATA / f"BFCL_v4_{category}.json")]
    return sorted(tasks, key=lambda task: sorted(task["involved_classes"]))


def listing() -> Json:
    def describe(task: Json) -> Json:
        new_tools = task.get("missed_function", {})
        turns = [
            {"prompt": NEW_TOOLS_PROMPT, "has_new_tools": True}
            if str(number) in new_tools
            else {"prompt": "\n".join(message["content"] for message in messages), "has_new_tools": False}
            for number, messages in enumerate(task["question"])
        ]
        return {"id": task["id"], "kind": category_of(task["id"]), "classes": task["involved_classes"], "turns": turns}

    return {
        "version": importlib.metadata.version("bfcl-eval"),
        "python": sys.executable,
        "package_folders": [str(Path(str(package.__file__)).parent.parent) for package in (bfcl_eval, mpmath)],
        "tasks": [describe(task) for task in all_tasks()],
    }


def as_json_schema(value: Any) -> Any:
    """BFCL's schemas name two types as Python does."""
    if not isinstance(value, dict):
        return value
    return {
        key: SCHEMA_TYPES.get(member, member) if key == "type" and isinstance(member, str) else as_json_schema(member)
        for key, member in value.items()
    }


def tools_of(task: Json, class_name: str, turn: int) -> list[Json]:
    withheld = {name for start, names in task.get("missed_function", {}).items() if int(start) > turn for name in names}
    withheld.discard(NEEDED_WHILE_WITHHELD.get(task["id"]))
    tools = [
        {"name": tool["name"], "description": tool["description"], "inputSchema": as_json_schema(tool["parameters"])}
        for tool in records(DATA / "multi_turn_func_doc" / TOOL_FILES[class_name])
        if tool["name"] not in withheld
    ]
    for tool in tools:
        if task["id"] in TEXT_AS_TICKET_ID and tool["name"] == "close_ticket":
            tool["inputSchema"]["properties"]["ticket_id"]["type"] = ["integer", "string"]
    return tools


class Simulator:
    def __init__(self, task_id: str, journal: Path, class_name: str, turn: int) -> None:
        self.task = record_of(task_id)
        self.journal = journal
        self.class_name = class_name
        self.tools = tools_of(self.task, class_name, turn)
        # A server that is started again goes on from the state that it had.
        self.run([entry["call"] for entry in records(journal) if entry.get("class") == class_name])

    def run(self, calls: list[str]) -> list[str]:
        task = self.task
        is_long = "long_context" in task["id"]
        results, _ = execute_multi_turn_func_call(
            calls, task["initial_config"], [self.class_name], "served", task["id"], long_context=is_long
        )
        return list(results)

    def call_tool(self, name: str, arguments: Json) -> tuple[str, bool]:
        """Returns the result's text, and whether it is an error."""
        # BFCL evaluates a call as Python, so nothing that a model wrote may stand in it as code.
        if all(tool["name"] != name for tool in self.tools):
            return f"There is no tool {name}.", True
        for key in arguments:
            if not key.isidentifier() or keyword.iskeyword(key):
                return f"{name} has no argument {key}.", True
        call = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        [result] = self.run([call])
        # A call that never returns stays out of the journal, since the checker would hang on it too.
        with self.journal.open("a", encoding="utf-8") as journal:
            journal.write(json.dumps({"class": self.class_name, "call": call}) + "\n")
        return result, result.startswith("Error during execution")

    def respond(self, method: str, params: Json) -> Json:
        if method == "initialize":
            info = {"name": self.class_name, "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        if method == "ping":
            return {"result": {}}
        if method == "tools/list":
            return {"result": {"tools": self.tools}}
        if method == "tools/call":
            text, is_error = self.call_tool(params["name"], params.get("arguments") or {})
            return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}
        return {"error": {"code": -32601, "message": "Method not found"}}


def verdict(task_id: str, journal: Path) -> Json:
    """BFCL's checker does not say in which turn the state went wrong, so it is asked about one more turn each time."""
    turns: list[list[list[str]]] = []
    for entry in records(journal):
        if entry:
            turns[-1].append([entry["call"]])
        else:
            turns.append([])
    task, right = record_of(task_id), right_calls(task_id)
    for count in range(1, len(turns) + 1):
        result = multi_turn_checker(turns[:count], right[:count], task, category_of(task_id), f"checked_{count}")
        if not result["valid"]:
            fault = {"turn": count - 1, "error_type": result["error_type"], "right_calls": right[count - 1]}
            return {"fault": fault}
    return {"fault": None}


def main(command: str, *args: str) -> None:
    # A simulator that prints must not spoil the protocol.
    out, sys.stdout = sys.stdout, sys.stderr
    if command == "list":
        print(json.dumps(listing()), file=out)
    elif command == "check":
        print(json.dumps(verdict(args[0], Path(args[1]))), file=out)
    else:
        simulator = Simulator(args[0], Path(args[1]), args[2], int(args[3]))
        for message in map(json.loads, sys.stdin.buffer):
            if "id" in message and "method" in message:
                response = simulator.respond(message["method"], message.get("params") or {})
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **response}), file=out, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
