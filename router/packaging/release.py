"""The platforms that have packages, and what all the packages of one platform are made of."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from files import Files

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

COMMAND = "tool-guardian"
# `tool-guardian` on PyPI is the Python program.
PACKAGE = "tool-guardian-rs"
AUTHOR = "The Tool Guardian contributors"
# These are the oldest systems on which the binaries run.
GLIBC = "2.28"
MACOS = "11.0"


@dataclass(frozen=True)
class Platform:
    """`system` and `processor` are Node's names, and `target` is Rust's."""

    system: str
    processor: str
    target: str
    wheel_tag: str

    @property
    def name(self) -> str:
        return f"{self.system}-{self.processor}"

    @property
    def binary_names(self) -> list[str]:
        """The router comes first."""
        suffix = ".exe" if self.system == "win32" else ""
        return [f"{COMMAND}{suffix}", f"{COMMAND}-setup{suffix}"]


PLATFORMS = [
    Platform("linux", "x64", "x86_64-unknown-linux-gnu", f"manylinux_{GLIBC}_x86_64"),
    Platform("linux", "arm64", "aarch64-unknown-linux-gnu", f"manylinux_{GLIBC}_aarch64"),
    Platform("darwin", "x64", "x86_64-apple-darwin", f"macosx_{MACOS}_x86_64"),
    Platform("darwin", "arm64", "aarch64-apple-darwin", f"macosx_{MACOS}_arm64"),
    Platform("win32", "x64", "x86_64-pc-windows-msvc", "win_amd64"),
]


@dataclass(frozen=True)
class Release:
    version: str
    description: str
    # This is OWNER/NAME on GitHub, if the build runs there.
    repository: str | None
    platform: Platform
    binaries: Files
    licences: Files

    @property
    def router(self) -> Files:
        name = self.platform.binary_names[0]
        return {name: self.binaries[name]}

    @property
    def registry_name(self) -> str:
        """The MCP registry gives each GitHub account a namespace. Outside GitHub, OWNER stands in for it."""
        owner = self.repository.split("/")[0] if self.repository else "OWNER"
        return f"io.github.{owner}/{COMMAND}"

    @property
    def readme(self) -> str:
        """The MCP registry takes the last line as proof that the package belongs to its entry."""
        return f"{(HERE / 'package-readme.md').read_text('utf-8')}\n<!-- mcp-name: {self.registry_name} -->\n"


def cargo_metadata(platform: Platform) -> Any:
    arguments = ["metadata", "--locked", "--format-version", "1", "--filter-platform", platform.target]
    return json.loads(output_of("cargo", *arguments))


def output_of(*command: str | Path) -> bytes:
    """Runs a command at the top of the repository, and ends the build if it fails."""
    try:
        return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"No packages were written. {error}")
