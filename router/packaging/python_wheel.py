"""The wheel, for pip, pipx and uvx. It installs the binaries themselves as commands, so no Python runs beside them."""

import base64
import hashlib

from files import File, Files, as_zip, inside
from release import AUTHOR, HERE, PACKAGE, Release

MODULE = PACKAGE.replace("-", "_")


def package(release: Release) -> Files:
    stem = f"{MODULE}-{release.version}"
    tag = f"py3-none-{release.platform.wheel_tag.replace('.', '_')}"
    wheel = f"Wheel-Version: 1.0\nGenerator: {PACKAGE}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    description = {
        "METADATA": File(metadata(release).encode()),
        "WHEEL": File(wheel.encode()),
        "entry_points.txt": File(f"[console_scripts]\n{PACKAGE} = {MODULE}:main\n".encode()),
        **inside("licenses", release.licences),
    }
    files = {
        f"{MODULE}.py": File((HERE / f"launchers/{MODULE}.py").read_bytes()),
        **inside(f"{stem}.data/scripts", release.binaries),
        **inside(f"{stem}.dist-info", description),
    }
    record = f"{stem}.dist-info/RECORD"
    rows = [*(record_row(name, file) for name, file in files.items()), f"{record},,\n"]
    return {f"{stem}-{tag}.whl": as_zip({**files, record: File("".join(rows).encode())})}


def metadata(release: Release) -> str:
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {PACKAGE}",
        f"Version: {release.version}",
        f"Summary: {release.description}",
        f"Author: {AUTHOR}",
        "License-Expression: MIT",
        *(f"License-File: {name}" for name in release.licences),
        "Requires-Python: >=3.8",
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", release.readme])


def record_row(name: str, file: File) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(file.content)}\n"
