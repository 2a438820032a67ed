"""Makes the packages of every platform around a made-up binary, since a machine can build only its own."""

import io
import json
import tarfile
import unittest
import zipfile

import archive
import desktop_bundle
import notices
import npm_packages
import python_wheel
from files import File, Files
from release import PLATFORMS, Platform, Release, cargo_metadata


def packages_for(platform: Platform) -> Files:
    binaries = {name: File(name.encode(), is_program=True) for name in platform.binary_names}
    licences = {"LICENSE": File(b""), notices.NAME: File(b"")}
    release = Release("1.2.3", "A router", "someone/router", platform, binaries, licences)
    return {
        **python_wheel.package(release),
        **npm_packages.packages(release),
        **desktop_bundle.package(release),
        **archive.package(release, {}),
    }


def unpack(name: str, package: File) -> dict[str, bytes]:
    if name.endswith("gz"):
        tar = tarfile.open(fileobj=io.BytesIO(package.content))
        return {entry.name: file.read() for entry in tar if (file := tar.extractfile(entry))}
    zipped = zipfile.ZipFile(io.BytesIO(package.content))
    return {entry: zipped.read(entry) for entry in zipped.namelist()}


class EveryPlatform(unittest.TestCase):
    def test_a_name_that_two_platforms_share_is_the_same_package(self) -> None:
        gathered: Files = {}
        for platform in PLATFORMS:
            for name, package in packages_for(platform).items():
                self.assertEqual(gathered.setdefault(name, package), package, name)
        self.assertEqual(len(gathered), 2 + 4 * len(PLATFORMS))

    def test_each_package_has_the_licences_and_what_its_manifest_names(self) -> None:
        for platform in PLATFORMS:
            contents = {name: unpack(name, package) for name, package in packages_for(platform).items()}
            for name, files in contents.items():
                self.assertLessEqual({"LICENSE", notices.NAME}, {path.split("/")[-1] for path in files}, name)
            bundle = contents[f"tool-guardian-rs-1.2.3-{platform.name}.mcpb"]
            self.assertIn(json.loads(bundle["manifest.json"])["server"]["entry_point"], bundle)
            launcher = json.loads(contents["tool-guardian-rs-1.2.3.tgz"]["package/package.json"])
            binary = json.loads(contents[f"tool-guardian-rs-{platform.name}-1.2.3.tgz"]["package/package.json"])
            self.assertEqual(launcher["optionalDependencies"][binary["name"]], binary["version"])
            self.assertEqual(launcher["mcpName"], "io.github.someone/tool-guardian")

    def test_the_notice_has_the_crates_of_its_platform_and_none_of_the_tests(self) -> None:
        for platform in PLATFORMS:
            notice = notices.of(platform, cargo_metadata(platform)).content.decode()
            self.assertEqual("\nwindows-sys " in notice, platform.system == "win32")
            self.assertEqual("\nlandlock " in notice, platform.system == "linux")
            self.assertIn("quickjs/LICENSE", notice)
            self.assertNotIn("\nproptest ", notice)
