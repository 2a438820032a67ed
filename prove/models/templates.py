"""Writes a model's chat template for Ollama and for llama.cpp. Usage: templates.py MODEL_FOLDER

The words that tell a model about its tools are those that it was trained on, so they are taken from the model's own
template. That template cannot be used as it is: Ollama reads Go templates, and SmolLM3's leaves earlier calls out of
the history, thinks by default, and has today's date.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import jinja2


@dataclass
class Marks:
    """The texts around each message."""

    user: str
    assistant: str
    end: str
    before_result: str = ""
    after_result: str = ""
    # A result is a message of the user's, unless the model has a role for it.
    tool: str | None = None
    # These stand before the first call, around each, between two, and after the last.
    before_calls: str = ""
    before_call: str = "<tool_call>\n"
    after_call: str = "\n</tool_call>"
    between_calls: str = ""
    after_calls: str = ""
    between_tools: str = "\n"


MARKS = {
    "granite": Marks(
        user="<|start_of_role|>user<|end_of_role|>",
        assistant="<|start_of_role|>assistant<|end_of_role|>",
        end="<|end_of_text|>\n",
        tool="<|start_of_role|>tool<|end_of_role|>",
        before_calls="<|tool_call|>[",
        before_call="",
        after_call="",
        between_calls=", ",
        after_calls="]",
        between_tools=",\n",
    ),
    "granitemoehybrid": Marks(
        user="<|start_of_role|>user<|end_of_role|>",
        assistant="<|start_of_role|>assistant<|end_of_role|>",
        end="<|end_of_text|>\n",
        before_result="\n<tool_response>\n",
        after_result="\n</tool_response>",
    ),
    "smollm3": Marks(
        user="<|im_start|>user\n",
        assistant="<|im_start|>assistant\n<think>\n\n</think>\n",
        end="<|im_end|>\n",
    ),
}
SYSTEM = "@SYSTEM@"
TOOL = "@TOOL@"


def system_parts(weights: Path) -> tuple[str, str, str]:
    """Returns the texts before the system prompt, between it and the tools, and after the tools."""
    template_file = weights / "chat_template.jinja"
    if not template_file.exists():
        # Granite 3.3 says how to call a tool only if there is no system prompt. So ours is put after those words.
        rendered = render(json.loads((weights / "tokenizer_config.json").read_text())["chat_template"], "user")
        instructions, rest = rendered.split("<|end_of_text|>", 1)
        before_tools, after_tools = rest.split("<|start_of_role|>user")[0].split(TOOL)
        return f"{instructions}\n", f"<|end_of_text|>{before_tools}[", f"]{after_tools}"
    before, rest = render(template_file.read_text(encoding="utf-8"), "system").split(SYSTEM)
    between, after = rest.split(TOOL)
    return before, between, after


def render(own_template: str, role: str) -> str:
    # These two tags are for training, and plain Jinja does not know them.
    source = own_template.replace("{% generation %}", "").replace("{% endgeneration %}", "")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda _value, indent=None: TOOL
    return environment.from_string(source).render(
        messages=[{"role": role, "content": SYSTEM}],
        tools=[TOOL],
        enable_thinking=False,
        strftime_now=lambda _format: "01 July 2025",
    )


def go_template(parts: tuple[str, str, str], marks: Marks) -> str:
    def each(items: str, item: str, between: str) -> str:
        separator = "{{ if $n }}" + between + "{{ end }}" if between else ""
        return "{{ range $n, $_ := " + items + " }}" + separator + item + "{{ end }}"

    before, between, after = parts
    tools = each(".Tools", "{{ json . }}", marks.between_tools)
    call = '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    calls = each(".ToolCalls", marks.before_call + call + marks.after_call, marks.between_calls)
    # Ollama learns how a call begins from the text inside `if .ToolCalls`. Without the `if`, calls come back as text.
    calls = "{{ if .ToolCalls }}" + marks.before_calls + calls + marks.after_calls + "{{ end }}"
    content = "{{ .Content }}"
    return "".join(
        [
            before + "{{ .System }}" + between + tools + after,
            '{{ range .Messages }}{{ if eq .Role "user" }}' + marks.user + content + marks.end,
            '{{ else if eq .Role "assistant" }}' + marks.assistant + content + calls + marks.end,
            '{{ else if eq .Role "tool" }}' + (marks.tool or marks.user) + marks.before_result + content,
            marks.after_result + marks.end + "{{ end }}{{ end }}" + marks.assistant,
        ]
    )


def jinja_template(parts: tuple[str, str, str], marks: Marks) -> str:
    def text(literal: str) -> str:
        """Jinja would drop a line break that follows a tag."""
        return "{{ " + json.dumps(literal) + " }}"

    def each(items: str, item: str, between: str) -> str:
        return "{% for " + items + " %}{% if not loop.first %}" + text(between) + "{% endif %}" + item + "{% endfor %}"

    before, between, after = map(text, parts)
    system = "{% for message in messages if message.role == 'system' %}{{ message.content }}{% endfor %}"
    tools = each("tool in tools or []", "{{ tool | tojson }}", marks.between_tools)
    call = text(marks.before_call + '{"name": "') + "{{ call.function.name }}" + text('", "arguments": ')
    call += "{{ call.function.arguments | tojson }}" + text("}" + marks.after_call)
    calls = text(marks.before_calls) + each("call in message.tool_calls", call, marks.between_calls)
    calls = "{% if message.tool_calls %}" + calls + text(marks.after_calls) + "{% endif %}"
    content, end = "{{ message.content or '' }}", text(marks.end)
    return "".join(
        [
            before + system + between + tools + after,
            "{% for message in messages %}{% if message.role == 'user' %}" + text(marks.user) + content + end,
            "{% elif message.role == 'assistant' %}" + text(marks.assistant) + content + calls + end,
            "{% elif message.role == 'tool' %}" + text((marks.tool or marks.user) + marks.before_result) + content,
            text(marks.after_result) + end + "{% endif %}{% endfor %}",
            "{% if add_generation_prompt %}" + text(marks.assistant) + "{% endif %}",
        ]
    )


def main(folder: Path) -> None:
    marks = MARKS[json.loads((folder / "weights/config.json").read_text())["model_type"]]
    parts = system_parts(folder / "weights")
    (folder / "Modelfile").write_text(f'FROM ./model.gguf\nTEMPLATE """{go_template(parts, marks)}"""\n')
    (folder / "template.jinja").write_text(jinja_template(parts, marks))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
