"""The `.mcpb` bundle, which Claude Desktop installs as an extension."""

from files import File, Files, as_zip, inside, json_file
from release import AUTHOR, COMMAND, PACKAGE, Release


def package(release: Release) -> Files:
    binaries = inside("server", release.router)
    [entry_point] = binaries
    manifest = {
        "manifest_version": "0.3",
        "name": COMMAND,
        "display_name": "Tool Guardian",
        "version": release.version,
        "description": release.description,
        "author": {"name": AUTHOR},
        "license": "MIT",
        "compatibility": {"platforms": [release.platform.system]},
        "tools_generated": True,
        "prompts_generated": True,
        "server": {
            "type": "binary",
            "entry_point": entry_point,
            # If the user empties the setting, a reference that is an argument of its own is left as it is written.
            "mcp_config": {"command": f"${{__dirname}}/{entry_point}", "args": ["--config=${user_config.config}"]},
        },
        "user_config": {
            "config": {
                "type": "file",
                "title": "Config file",
                "description": 'A JSON file that lists the servers to put behind the router, under "mcpServers".',
                # The router expands the tilde. A ${HOME} in a default would reach it as it is written.
                "default": "~/.tool-guardian/mcp.json",
            }
        },
    }
    files = {"manifest.json": json_file(manifest), "README.md": File(release.readme.encode()), **binaries}
    return {f"{PACKAGE}-{release.version}-{release.platform.name}.mcpb": as_zip({**files, **release.licences})}
