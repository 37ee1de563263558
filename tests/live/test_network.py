"""Where a camera's password may go. The cameras and the proxy are real servers on loopback."""

import socket
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import av
import pytest

import vad
from tests.support.cameras import (
    PASSWORD,
    http_server,
    mjpeg_camera,
    rtsp_camera,
    self_signed,
    wait_for,
)
from tests.support.s3_server import free_ports
from tests.support.scenes import H264, crossing, encode
from vad.cli.main import main
from vad.live.address import Address
from vad.live.feed import connect
from vad.live.network import UntrustedCertificate

pytestmark = pytest.mark.newest
PICTURES, FAST = list(crossing(8)), 1000


def has_pictures(url, **options):
    with connect(Address.parse(url, **options)) as feed:
        return next(feed.packets).packet.size > 0


@contextmanager
def proxy(requests):
    """It tunnels to loopback, and answers any plain request with a refusal."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(502)

        def do_CONNECT(self):
            with socket.create_connection(("127.0.0.1", self.path.split(":")[1])) as camera:
                self.send_response(200)
                self.end_headers()
                threading.Thread(target=pump, args=(self.connection, camera), daemon=True).start()
                pump(camera, self.connection)

        def log_request(self, *_):
            requests.append(self.command)

    with http_server(Proxy) as url:
        yield url


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(file := self_signed(tmp_path / "trusted.pem")))
    return file


@pytest.fixture
def proxied(monkeypatch):
    """What was asked of the proxy that the environment names."""
    with proxy(requests := []) as url:
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "other.test")
        yield requests


def test_the_environments_proxy_is_not_used(proxied, trusted):
    for certificate in (None, trusted):
        with mjpeg_camera(PICTURES, FAST, certificate) as url:
            assert has_pictures(url)
    assert not proxied


def test_a_proxy_is_used_when_asked_for(proxied, trusted):
    with proxy(asked := []) as through, mjpeg_camera(PICTURES, FAST, trusted) as url:
        assert has_pictures(url, proxy=through)
        with pytest.raises(vad.InputError, match="only for streams that start with http"):
            Address.parse("rtsp://127.0.0.1/door", proxy=through)
        with pytest.raises(vad.InputError, match="give it as http://"):
            Address.parse(url, proxy=through.removeprefix("http://"))
    assert set(asked) == {"CONNECT"} and not proxied


@pytest.mark.parametrize("fault", ["self-signed", "mismatch"])
def test_an_untrusted_https_camera_is_sent_nothing(fault, tiny, tmp_path, monkeypatch):
    certificate = self_signed(tmp_path / "camera.pem", "127.0.0.2")
    if fault == "mismatch":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with mjpeg_camera(PICTURES, FAST, certificate, requests := []) as url:
        url += f"?password={PASSWORD}"
        with pytest.raises(vad.InputError, match=f"{fault}.*--insecure") as refusal:
            list(vad.watch(url, tmp_path / "store", recipe=tiny, duration=30))
        assert not requests and PASSWORD not in str(refusal.value)
        assert has_pictures(url, insecure=True)


def test_an_rtsps_camera_is_checked_and_reached_with_no_proxy(proxied, tmp_path, monkeypatch):
    (port,), certificate = free_ports(1), self_signed(tmp_path / "camera.pem")
    data = encode(crossing(120, size=(64, 48)), options=H264 | {"g": "2"})

    def is_live():
        with suppress(av.error.HTTPNotFoundError):  # Until its stream is published.
            return has_pictures(url, insecure=True)

    monkeypatch.setenv("no_proxy", "127.0.0.1")  # For the publisher.
    with rtsp_camera(tmp_path, port, data, certificate) as url:
        wait_for(is_live)
        monkeypatch.setenv("no_proxy", "other.test")
        with pytest.raises(UntrustedCertificate, match="self-signed"):
            has_pictures(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert has_pictures(url)
    assert not proxied


def test_hls_segments_are_not_fetched_unchecked(trusted):
    class Playlist(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.apple.mpegurl")
            self.end_headers()
            self.wfile.write(
                b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n1.ts\n#EXT-X-ENDLIST\n"
            )

    requests = []
    with http_server(Playlist, trusted) as origin:
        with pytest.raises(vad.InputError, match="cannot be checked for HLS"):
            has_pictures(f"{origin}/live.m3u8")
        with pytest.raises(av.FFmpegError):
            has_pictures(f"{origin}/live")
    assert requests == ["/live"]


def test_the_address_can_come_from_the_environment(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with mjpeg_camera(PICTURES, FAST, self_signed(tmp_path / "camera.pem")) as url:
        monkeypatch.setenv("GATE_URL", url := f"{url}?password={PASSWORD}")
        assert Address.parse("env:GATE_URL") == Address.parse(url)
        for text, message in [
            ("env:GATE_URL", "certificate is not trusted"),
            ("env:YARD_URL", "env:YARD_URL: is not set"),
            (f"env:{url}", "name with no $"),
        ]:
            with pytest.raises(SystemExit, match="2"):
                main(["watch", text, str(tmp_path / "store"), f"--recipe={tiny}"])
            said = capsys.readouterr().err
            assert message in said and PASSWORD not in said


def test_a_macs_camera_is_asked_for_a_rate_that_it_has(monkeypatch):
    def avfoundation(url, mode, form, container_options, **_):
        raise LookupError(url, form, container_options)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(av, "open", avfoundation)
    with pytest.raises(LookupError) as opened:
        has_pictures("device:0")
    assert opened.value.args == ("0", "avfoundation", {"framerate": "30"})
