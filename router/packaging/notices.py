"""The notice of third-party licences: what is built into the binary, and the licence texts that came with it."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from files import File
from release import COMMAND, ROOT, Platform, output_of

NAME = "THIRD-PARTY-NOTICES.txt"
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h"}
RULE = "=" * 80

INTRODUCTION = """\
Tool Guardian is under the MIT licence, which is in the file LICENSE. Its binary also holds the work of others. This
notice lists that work, and then gives each licence text once, below the crates that came with it. Where a crate offers
a choice that includes the GPL, it is used under the other licence. The texts of the MIT and Apache-2.0 licences below
also apply to the data."""

OTHER_WORK = [
    "The Rust standard library, by the Rust Project Contributors: MIT OR Apache-2.0",
    "Word vectors computed with sentence-transformers/all-MiniLM-L6-v2: Apache-2.0",
    "The cl100k vocabulary of tiktoken, copyright (c) 2022 OpenAI, Shantanu Jain: MIT",
]
# Each recorded server's package names these in its licence file, or else as its author.
ANTHROPIC = "Anthropic, PBC"
MCP_PROJECT = "Model Context Protocol a Series of LF Projects, LLC"
COPYRIGHT_BY_SERVER = {
    "chrome-devtools": "Google LLC",
    "everything": MCP_PROJECT,
    "fetch": ANTHROPIC,
    "filesystem": MCP_PROJECT,
    "git": ANTHROPIC,
    "github": ANTHROPIC,
    "memory": MCP_PROJECT,
    "n8n-mcp": "Romuald Czlonkowski",
    "notion": "Notion Labs, Inc.",
    "playwright": "Microsoft Corporation",
    "sequential-thinking": MCP_PROJECT,
    "slack": ANTHROPIC,
    "time": "Mariusz Korzekwa",
}


def of(platform: Platform, metadata: Any) -> File:
    crates = linked_crates(platform, metadata)
    holders_by_text: dict[str, list[str]] = {}
    for crate in crates:
        for source, text in licence_texts(crate).items():
            holders_by_text.setdefault(text, []).append(f"{crate['name']} {crate['version']}, {source}")
    sections = [
        INTRODUCTION,
        "\n".join(["Data and libraries:", *OTHER_WORK, *recorded_catalogues()]),
        "\n".join(["Crates:", *(f"{crate['name']} {crate['version']}: {crate['license']}" for crate in crates)]),
        *("\n".join([RULE, *holders, RULE, text]) for text, holders in holders_by_text.items()),
    ]
    return File(("\n\n".join(sections) + "\n").encode())


def linked_crates(platform: Platform, metadata: Any) -> list[Any]:
    """`cargo metadata` alone would add the crates that only other members of the workspace switch on."""
    choice = ["--package", COMMAND, "--target", platform.target, "--edges", "normal"]
    tree = output_of("cargo", "tree", "--locked", *choice, "--prefix", "none").decode()
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    others = (crate for crate in metadata["packages"] if crate["source"])
    return [crate for crate in others if (crate["name"], f"v{crate['version']}") in linked]


def licence_texts(crate: Any) -> dict[str, str]:
    """Returns each text under its path. Those in subfolders belong to code that the crate has taken in, such as C."""
    folder = Path(crate["manifest_path"]).parent
    paths = [path for path in sorted(folder.rglob("*")) if is_licence_file(path)]
    texts = {path.relative_to(folder).as_posix(): path.read_text("utf-8", "replace").strip() for path in paths}
    if any(path.parent == folder for path in paths):
        return texts
    if "MIT" not in re.split(r" OR |/", crate["license"]):
        sys.exit(f"The crate {crate['name']} has no licence file. Add the text of {crate['license']} to {__file__}.")
    return {"which has no licence file and names the MIT licence": mit_licence(crate), **texts}


def is_licence_file(path: Path) -> bool:
    return bool(LICENCE_FILE.match(path.name)) and path.suffix not in SOURCE_SUFFIXES and path.is_file()


def mit_licence(crate: Any) -> str:
    holders = ", ".join(crate["authors"]) or f"the authors of {crate['repository'] or crate['name']}"
    ours = (ROOT / "LICENSE").read_text("utf-8")
    return f"Copyright (c) {holders}\n\n{ours[ours.index('Permission') :].strip()}"


def recorded_catalogues() -> list[str]:
    catalogues = (json.loads(path.read_bytes()) for path in sorted((ROOT / "fixtures/catalogues").glob("*.json")))
    return [
        f"The tool definitions of {one['package']} {one['version']}, "
        f"copyright (c) {COPYRIGHT_BY_SERVER[one['server']]}: {one['license']}"
        for one in catalogues
    ]
