"""Builds the binaries for this system, and writes every package of them to target/packages. `.ci/package` runs it."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import archive
import desktop_bundle
import notices
import npm_packages
import python_wheel
import registry_entry
from files import File, Files, checksums, read_folder
from release import COMMAND, GLIBC, MACOS, PLATFORMS, ROOT, Platform, Release, cargo_metadata, output_of

# Each shell looks for its completions under a name of its own.
COMPLETIONS = {"bash": "{}.bash", "zsh": "_{}", "fish": "{}.fish", "powershell": "_{}.ps1", "elvish": "{}.elv"}


def main() -> None:
    platform = this_platform()
    metadata = cargo_metadata(platform)
    router = next(crate for crate in metadata["packages"] if crate["name"] == COMMAND)
    built = build_binaries(platform, Path(metadata["target_directory"]))
    release = Release(
        version=router["version"],
        description=router["description"],
        repository=os.environ.get("GITHUB_REPOSITORY"),
        platform=platform,
        binaries={name: File((built / name).read_bytes(), is_program=True) for name in platform.binary_names},
        licences={"LICENSE": File((ROOT / "LICENSE").read_bytes()), notices.NAME: notices.of(platform, metadata)},
    )
    packages = {
        **python_wheel.package(release),
        **npm_packages.packages(release),
        **desktop_bundle.package(release),
        **archive.package(release, completions_and_manual(built / platform.binary_names[0])),
        **registry_entry.server_json(release),
    }

    packages |= checksums(packages)
    replace_folder(ROOT / "target/packages", packages)
    # The reports and `.ci/full` run these.
    replace_folder(ROOT / "target/packaged-binaries", release.binaries)
    for name, file in packages.items():
        print(f"{len(file.content):>11,}  target/packages/{name}")


def replace_folder(folder: Path, files: Files) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, file in files.items():
        (folder / name).write_bytes(file.content)
        (folder / name).chmod(file.mode)


def this_platform() -> Platform:
    host = output_of("rustc", "--print", "host-tuple").decode().strip()
    for platform in PLATFORMS:
        if platform.target == host:
            return platform
    sys.exit(f"There are no packages for {host}. Install with `cargo install --locked --path router`.")


def build_binaries(platform: Platform, target_directory: Path) -> Path:
    """Returns the folder that holds them."""
    os.environ["MACOSX_DEPLOYMENT_TARGET"] = MACOS
    # A Windows without Visual Studio has no shared C runtime of its own.
    os.environ["CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS"] = "-C target-feature=+crt-static"
    is_linux = platform.system == "linux"
    verb, target = ("zigbuild", f"{platform.target}.{GLIBC}") if is_linux else ("build", platform.target)
    output_of("cargo", verb, "--locked", "--profile", "dist", "--package", COMMAND, "--target", target)
    return target_directory / platform.target / "dist"


def completions_and_manual(binary: Path) -> Files:
    files = {
        f"completions/{name.format(COMMAND)}": File(output_of(binary, "completions", shell))
        for shell, name in COMPLETIONS.items()
    }
    with TemporaryDirectory() as pages:
        output_of(binary, "internal-manual", pages)
        return {**files, **read_folder(Path(pages), under="man/man1")}


if __name__ == "__main__":
    main()
