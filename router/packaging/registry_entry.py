"""`server.json`, which tells the MCP registry how a client starts the packages."""

from files import Files, json_file
from release import PACKAGE, Release

SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
CONFIG = {
    "name": "TOOL_GUARDIAN_CONFIG",
    "description": "The file that lists the servers to put behind the router. The default is ~/.tool-guardian/mcp.json",
    "format": "filepath",
}


def server_json(release: Release) -> Files:
    # The bundles are left out, since an entry cannot say which platform each one is for.
    packages = [
        {
            "registryType": registry,
            "identifier": PACKAGE,
            "version": release.version,
            "runtimeHint": launcher,
            "transport": {"type": "stdio"},
            "environmentVariables": [CONFIG],
        }
        for registry, launcher in [("npm", "npx"), ("pypi", "uvx")]
    ]
    entry: dict[str, object] = {
        "$schema": SCHEMA,
        "name": release.registry_name,
        "title": "Tool Guardian",
        "description": release.description,
        "version": release.version,
        "packages": packages,
    }
    if release.repository:
        entry["repository"] = {"url": f"https://github.com/{release.repository}", "source": "github"}
    return {"server.json": json_file(entry)}
