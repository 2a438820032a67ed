"""The command `tool-guardian-rs`, which runs `tool-guardian`. uvx looks for a command with the package's name."""

import os
import signal
import subprocess
import sys
from importlib import metadata


def main() -> None:
    installed = metadata.files("tool-guardian-rs") or []
    binary = next(str(file.locate()) for file in installed if file.name in ("tool-guardian", "tool-guardian.exe"))
    command = [os.path.realpath(binary), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows cannot replace a process. Ctrl+C reaches the binary by itself, which decides when both end.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(subprocess.call(command))
    # Python ignores this signal, and the servers would inherit that.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(command[0], command)
