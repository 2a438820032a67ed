"""The plain archive, for those who have neither Python nor Node, and for the Dockerfile."""

from files import File, Files, as_tar_gz, as_zip, checksums, inside
from release import PACKAGE, Release


def package(release: Release, completions_and_manual: Files) -> Files:
    files = {
        **inside("bin", release.binaries),
        **completions_and_manual,
        **release.licences,
        "README.md": File(release.readme.encode()),
    }
    folder = f"{PACKAGE}-{release.version}-{release.platform.name}"
    content = inside(folder, {**files, **checksums(files)})
    if release.platform.system == "win32":
        return {f"{folder}.zip": as_zip(content)}
    return {f"{folder}.tar.gz": as_tar_gz(content)}
