import hashlib
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from seld_train.cli.data import main
from seld_train.data.downloading import DOWNLOADS, Download
from support import call

CONTENT = os.urandom(200_000)


class Handler(BaseHTTPRequestHandler):
    """Serves a folder with ranges, and hangs up after `server.most` bytes."""

    def do_GET(self):
        path = self.server.folder / self.path.lstrip("/")
        if not path.exists():
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.ranges else 0
        self.server.starts.append(start)
        body = path.read_bytes()[start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.most])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.starts, server.most, server.ranges = tmp_path / "site", [], None, True
    server.folder.mkdir()
    (tmp_path / "foa_dev").mkdir()
    (tmp_path / "foa_dev/a.wav").write_bytes(CONTENT)
    address = f"http://127.0.0.1:{server.server_port}"

    def publish(*command):
        if not shutil.which(command[0]):
            pytest.skip(f"needs {command[0]}")
        subprocess.run([*command, "foa_dev"], cwd=tmp_path, check=True, capture_output=True)
        sums = {path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in sorted(server.folder.iterdir())}
        monkeypatch.setitem(DOWNLOADS, "starss23", Download(address, sums, "test"))

    server.publish = publish
    server.fetch = lambda: call(main, "fetch", "starss23", "--output", tmp_path / "out", "--mirror", address)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("packer", ["zip -r site/a.zip", "zip -r -s 64k site/a.zip", "tar czf site/a.tar.gz"])
def test_archives_unpack_and_are_fetched_once(site, tmp_path, packer):
    site.publish(*packer.split())
    assert site.fetch().exit_code == 0
    assert (tmp_path / "out/foa_dev/a.wav").read_bytes() == CONTENT
    site.starts.clear()
    assert site.fetch().exit_code == 0
    assert site.starts == []


def test_single_clips_land_in_their_folders_with_their_credits(site, tmp_path, monkeypatch):
    (site.folder / "far.ogg").write_bytes(CONTENT)
    (table := tmp_path / "clips.csv").write_text(
        f"path,source,address,md5\nevents/dog/1.ogg,7,far.ogg,{hashlib.md5(CONTENT).hexdigest()}\n"
    )
    monkeypatch.setitem(DOWNLOADS, "starss23", Download("", {}, "test", table))
    assert site.fetch().exit_code == 0
    assert (tmp_path / "out/events/dog/1.ogg").read_bytes() == CONTENT
    assert (tmp_path / "out/credits.csv").read_text() == table.read_text()


def test_a_dropped_connection_resumes(site, tmp_path):
    site.publish("tar", "czf", "site/a.tar.gz")
    site.most = 80_000
    assert site.fetch().exit_code == 0
    assert site.starts == [0, 80_000, 160_000]
    assert (tmp_path / "out/foa_dev/a.wav").read_bytes() == CONTENT


def test_a_server_without_ranges_starts_again(site):
    site.publish("tar", "czf", "site/a.tar.gz")
    site.most, site.ranges = 80_000, False
    assert "run the command again" in site.fetch().stderr
    site.most = None
    assert site.fetch().exit_code == 0


def test_a_changed_or_missing_file_is_refused(site, tmp_path):
    site.publish("tar", "czf", "site/a.tar.gz")
    (site.folder / "a.tar.gz").write_bytes(CONTENT)
    assert "checksum" in site.fetch().stderr
    assert not list((tmp_path / "out").rglob("a.*"))
    (site.folder / "a.tar.gz").unlink()
    assert "404" in site.fetch().stderr
