"""The npm packages: the launcher, the binary for one platform, and the DeepSeek Harness bundle.

The launcher names every platform's package as optional, and npm installs the one that fits. So none needs a script.
"""

import json
from typing import Any

from files import File, Files, as_tar_gz, inside, json_file, read_folder
from release import AUTHOR, COMMAND, HERE, PACKAGE, PLATFORMS, ROOT, Release


def packages(release: Release) -> Files:
    return {**launcher(release), **binary(release), **dsh_bundle(release)}


def launcher(release: Release) -> Files:
    manifest = {
        "name": PACKAGE,
        "description": release.description,
        "mcpName": release.registry_name,
        "main": "binary-path.cjs",
        "bin": {COMMAND: "run.cjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {f"{PACKAGE}-{platform.name}": release.version for platform in PLATFORMS},
    }
    files = {
        "README.md": File(release.readme.encode()),
        "binary-path.cjs": File((HERE / "launchers/binary-path.cjs").read_bytes()),
        "run.cjs": File((HERE / "launchers/run.cjs").read_bytes(), is_program=True),
    }
    return pack(release, manifest, files)


def binary(release: Release) -> Files:
    platform = release.platform
    manifest = {
        "name": f"{PACKAGE}-{platform.name}",
        "description": f"The binary of {PACKAGE} for {platform.name}. Install {PACKAGE} to get its command",
        "os": [platform.system],
        "cpu": [platform.processor],
        **({"libc": ["glibc"]} if platform.system == "linux" else {}),
        # Yarn would otherwise leave the binary in a zip file, from which it cannot be run.
        "preferUnplugged": True,
    }
    return pack(release, manifest, inside("bin", release.router))


def dsh_bundle(release: Release) -> Files:
    source = ROOT / "clients/dsh"
    manifest = json.loads((source / "package.json").read_bytes())
    del manifest["devDependencies"]
    manifest["scripts"] = {"setup": manifest["scripts"]["setup"]}
    files: Files = {}
    # npm packs the README whether or not it is listed.
    for name in ["README.md", *manifest["files"]]:
        path = source / name
        files |= read_folder(path, under=name) if path.is_dir() else {name: File(path.read_bytes())}
    return pack(release, manifest, files)


def pack(release: Release, manifest: dict[str, Any], files: Files) -> Files:
    manifest = {**manifest, "version": release.version, "author": AUTHOR, "license": "MIT"}
    if release.repository:
        manifest["repository"] = f"github:{release.repository}"
    content = {"package.json": json_file(manifest), **files, **release.licences}
    return {f"{manifest['name']}-{release.version}.tgz": as_tar_gz(inside("package", content))}
