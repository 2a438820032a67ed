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


MARKS = {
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


def system_parts(own_template: str) -> tuple[str, str, str]:
    """Returns the texts before the system prompt, between it and the tools, and after the tools."""
    # These two tags are for training, and plain Jinja does not know them.
    source = own_template.replace("{% generation %}", "").replace("{% endgeneration %}", "")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = str
    rendered = environment.from_string(source).render(
        messages=[{"role": "system", "content": SYSTEM}],
        tools=[TOOL],
        enable_thinking=False,
        strftime_now=lambda _format: "01 July 2025",
    )
    before, rest = rendered.split(SYSTEM)
    between, after = rest.split(f"{TOOL}\n")
    return before, between, after


def go_template(parts: tuple[str, str, str], marks: Marks) -> str:
    before, between, after = parts
    tools = "{{ range .Tools }}{{ json . }}\n{{ end }}"
    call = '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>'
    # Ollama learns how a call begins from the text inside `if .ToolCalls`. Without the `if`, calls come back as text.
    calls = "{{ if .ToolCalls }}{{ range .ToolCalls }}" + call + "{{ end }}{{ end }}"
    content = "{{ .Content }}"
    return "".join(
        [
            before + "{{ .System }}" + between + tools + after,
            '{{ range .Messages }}{{ if eq .Role "user" }}' + marks.user + content + marks.end,
            '{{ else if eq .Role "assistant" }}' + marks.assistant + content + calls + marks.end,
            '{{ else if eq .Role "tool" }}' + marks.user + marks.before_result + content + marks.after_result,
            marks.end + "{{ end }}{{ end }}" + marks.assistant,
        ]
    )


def jinja_template(parts: tuple[str, str, str], marks: Marks) -> str:
    def text(literal: str) -> str:
        """Jinja would drop a line break that follows a tag."""
        return "{{ " + json.dumps(literal) + " }}"

    before, between, after = map(text, parts)
    system = "{% for message in messages if message.role == 'system' %}{{ message.content }}{% endfor %}"
    tools = "{% for tool in tools or [] %}{{ tool | tojson }}" + text("\n") + "{% endfor %}"
    call = text('<tool_call>\n{"name": "') + "{{ call.function.name }}" + text('", "arguments": ')
    call += "{{ call.function.arguments | tojson }}" + text("}\n</tool_call>")
    calls = "{% for call in message.tool_calls or [] %}" + call + "{% endfor %}"
    content, end = "{{ message.content or '' }}", text(marks.end)
    return "".join(
        [
            before + system + between + tools + after,
            "{% for message in messages %}{% if message.role == 'user' %}" + text(marks.user) + content + end,
            "{% elif message.role == 'assistant' %}" + text(marks.assistant) + content + calls + end,
            "{% elif message.role == 'tool' %}" + text(marks.user + marks.before_result) + content,
            text(marks.after_result) + end + "{% endif %}{% endfor %}",
            "{% if add_generation_prompt %}" + text(marks.assistant) + "{% endif %}",
        ]
    )


def main(folder: Path) -> None:
    marks = MARKS[json.loads((folder / "weights/config.json").read_text())["model_type"]]
    parts = system_parts((folder / "weights/chat_template.jinja").read_text(encoding="utf-8"))
    (folder / "Modelfile").write_text(f'FROM ./model.gguf\nTEMPLATE """{go_template(parts, marks)}"""\n')
    (folder / "template.jinja").write_text(jinja_template(parts, marks))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
