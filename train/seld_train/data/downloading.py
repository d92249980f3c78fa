"""Downloading and unpacking the public data sets."""

import csv
import hashlib
import http.client
import shutil
import subprocess
import tarfile
import tempfile
import urllib.error
import urllib.request
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from seld.errors import SettingsError
from seld.files import replacing

_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60
_ATTEMPTS = 5  # in a row that bring nothing new
_RANGE_PAST_END = 416

Progress = Callable[[float, str], None]  # the share done, and of which file


@dataclass(frozen=True)
class Download:
    address: str  # of the folder that holds the files
    files: dict[str, str]  # name -> MD5, as the publishers state it
    terms: str
    clips: Path | None = None  # a table of single files to fetch, which becomes the folder's credits.csv


_ZENODO = "https://zenodo.org/records/{}/files"
DOWNLOADS = {
    "tau2019": Download(
        _ZENODO.format(2599196),
        {
            "foa_dev.z01": "bd5b18a47a3ed96e80069baa6b221a5a",
            "foa_dev.z02": "5194ebf43ae095190ed78691ec9889b1",
            "foa_dev.zip": "2154ad0d9e1e45bfc933b39591b49206",
            "metadata_dev.zip": "c2e5c8b0ab430dfd76c497325171245d",
        },
        "Tampere University; non-commercial use only",
    ),
    "tau2020": Download(
        _ZENODO.format(4064792),
        {
            "foa_dev.z01": "86acab46854a57f5ba3e5b80a19c01b5",
            "foa_dev.z02": "363c8c159be003271c05a71a57b2ced4",
            "foa_dev.zip": "6aad48e7346884b3929245e7553fd97d",
            "metadata_dev.zip": "979f5551e987ed247404b80a2f1c3db1",
        },
        "Tampere University; CC BY-NC 4.0",
    ),
    "tau2021": Download(
        _ZENODO.format(5476980),
        {
            "foa_dev.z01": "270a94dc5cd183ea6532c5a3f6e9036c",
            "foa_dev.zip": "80648b5f64b1b4a824084560f1334f54",
            "metadata_dev.zip": "cd8cd8b4dc9a3e3df91ac55c1ccf73b7",
        },
        "Tampere University; CC BY-NC 4.0",
    ),
    "starss22": Download(
        _ZENODO.format(6387880),
        {"foa_dev.zip": "165dd033b262dc11a8853635c1def59b", "metadata_dev.zip": "b460e17e0848c49f03f238afb89fa87e"},
        "Tampere University and Sony; MIT",
    ),
    "starss23": Download(
        _ZENODO.format(7880637),
        {"foa_dev.zip": "316b834ee6393c22862c314cc3c7ebb0", "metadata_dev.zip": "e73af95a6d5f3f7e009ac6a70804f44a"},
        "Tampere University and Sony; MIT",
    ),
    "esc50": Download(
        "https://github.com/karoldvl/ESC-50/archive",
        {"master.zip": "7771e4b9d86d0945acce719c7a59305a"},
        "K. J. Piczak; CC BY-NC 3.0",
    ),
    "librispeech": Download(
        "https://www.openslr.org/resources/12",
        {"train-clean-100.tar.gz": "2a93770f6d5c6c964bc36631d331a522"},
        "V. Panayotov; CC BY 4.0",
    ),
    "whisper-base": Download(
        "https://huggingface.co/openai/whisper-base/resolve/main",
        {"model.safetensors": "08566aba7a3c43ddb50cfeaf135100ed"},
        "OpenAI; Apache 2.0",
    ),
    "more-sounds": Download(
        "https://raw.githubusercontent.com",
        {},
        "CC0, CC BY or ODbL; credits.csv names each clip's maker",
        Path(__file__).with_name("more-sounds.csv"),
    ),
}


def _md5(path: Path) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def _continue(url: str, partial: Path, show: Progress) -> None:
    held = partial.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={held}-"} if held else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        resumed = response.status == http.client.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as file:
            total = file.tell() + (response.length or 0)
            while chunk := response.read1(_CHUNK_BYTES):
                file.write(chunk)
                show(file.tell() / max(total, file.tell()), f"{partial.stem}, {file.tell() / 1e6:.0f} MB")
            if file.tell() < total:
                raise ConnectionError("the connection closed early")


def download_file(url: str, target: Path, md5: str, show: Progress) -> None:
    """Only a file with the right checksum gets its final name."""
    if target.exists():
        if _md5(target) != md5:
            raise SettingsError(f"{target}: is not the published file (its checksum differs); move it away")
        return
    partial = target.with_name(f"{target.name}.part")
    partial.touch()
    failures, furthest = 0, partial.stat().st_size
    while True:
        try:
            _continue(url, partial, show)
            break
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            if getattr(error, "code", None) == _RANGE_PAST_END:
                break
            failures = failures + 1 if partial.stat().st_size <= furthest else 0
            furthest = max(furthest, partial.stat().st_size)
            if failures == _ATTEMPTS or isinstance(error, urllib.error.HTTPError):
                raise SettingsError(f"{url}: {error}; run the command again to resume") from None
    if _md5(partial) != md5:
        partial.unlink()
        raise SettingsError(f"{url}: its checksum is not the published one, so it was discarded")
    partial.replace(target)


def _seven_zip() -> str:
    if program := shutil.which("7z") or shutil.which("7zz"):
        return program
    raise SettingsError("this set is a split zip archive, which needs 7-Zip: apt install p7zip-full")


def _unpack(archive: Path, folder: Path) -> None:
    """Each top folder appears whole or not at all, and one that is already there is left alone."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking") as scratch:
        if archive.with_suffix(".z01").exists():
            command = [_seven_zip(), "x", "-y", f"-o{scratch}", str(archive.resolve())]
            if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode:
                raise SettingsError(f"{archive}: 7-Zip could not unpack it; is the disk full?")
        elif archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(scratch)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(scratch, filter="data")
        for entry in Path(scratch).iterdir():
            if not (folder / entry.name).exists():
                entry.rename(folder / entry.name)


def _fetch_clips(address: str, table: Path, folder: Path, show: Progress) -> None:
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
        (folder / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        download_file(f"{address}/{row['address']}", folder / row["path"], row["md5"], show)
    with replacing(folder / "credits.csv") as scratch:
        shutil.copyfile(table, scratch)


def fetch(download: Download, folder: Path, show: Progress) -> None:
    if download.clips:
        _fetch_clips(download.address, download.clips, folder, show)
        return
    if any(name.endswith(".z01") for name in download.files):
        _seven_zip()
    archives = folder / ".archives"
    archives.mkdir(parents=True, exist_ok=True)
    for name, md5 in download.files.items():
        target = (folder if name.endswith(".safetensors") else archives) / name
        download_file(f"{download.address}/{name}", target, md5, show)
    for name in download.files:
        if name.endswith((".zip", ".tar.gz")):
            show(1, f"unpacking {name}")
            _unpack(archives / name, folder)
