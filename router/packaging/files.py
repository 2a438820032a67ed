"""Files in memory, and the two kinds of archive that every package is one of.

No time or owner is recorded, so the same files always give the same package.
"""

import gzip
import hashlib
import io
import json
import stat
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class File:
    content: bytes
    is_program: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.is_program else 0o644


Files = dict[str, File]


def json_file(value: object) -> File:
    return File(f"{json.dumps(value, indent=2)}\n".encode())


def inside(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": file for name, file in files.items()}


def read_folder(folder: Path, under: str) -> Files:
    return inside(under, {path.name: File(path.read_bytes()) for path in sorted(folder.iterdir())})


def checksums(files: Files) -> Files:
    """Returns a list that `sha256sum --check` reads."""
    lines = (f"{hashlib.sha256(file.content).hexdigest()}  {name}\n" for name, file in files.items())
    return {"SHA256SUMS": File("".join(lines).encode())}


def as_tar_gz(files: Files) -> File:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, file in files.items():
            entry = tarfile.TarInfo(name)
            # GNU tar warns of a time of zero. This is the day that a zip file's entries have.
            entry.size, entry.mode, entry.mtime = len(file.content), file.mode, 315_532_800
            tar.addfile(entry, io.BytesIO(file.content))
    return File(gzip.compress(packed.getvalue(), mtime=0))


def as_zip(files: Files) -> File:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return File(packed.getvalue())
