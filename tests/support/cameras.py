"""Cameras on loopback: a real RTSP server, and Motion JPEG over HTTP."""

import io
import ipaddress
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.tools import program

USER, PASSWORD = "guard", "hunter2-secret"


def wait_for(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def self_signed(file, host="127.0.0.1"):
    """A PEM file with a new key, and a certificate for that IP address."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={file.stem}")
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    file.write_bytes(certificate.public_bytes(pem) + secret)
    return file


@contextmanager
def rtsp_camera(folder, port, data, certificate=None):
    """MediaMTX, with a file's bytes played into its path /door in real time."""
    rights = [{"action": "read"}, {"action": "publish"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": USER, "pass": PASSWORD, "permissions": rights}],
        "paths": {"door": {}},
    }
    if certificate:
        settings |= {"rtspEncryption": "strict", "rtspsAddress": f"127.0.0.1:{port}"}
        settings |= dict.fromkeys(["rtspServerKey", "rtspServerCert"], str(certificate))
    (file := folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
    url = f"{'rtsps' if certificate else 'rtsp'}://{USER}:{PASSWORD}@127.0.0.1:{port}/door"
    publisher = threading.Thread(target=_publish, args=(url, data), daemon=True)
    with subprocess.Popen([program("mediamtx"), file], cwd=folder) as server:
        try:
            wait_for(lambda: is_listening(port))
            publisher.start()
            yield url
        finally:
            server.kill()


def _publish(url, data):
    options = {"rtsp_transport": "tcp", "tls_verify": "0"}
    with (
        suppress(av.FFmpegError, OSError),
        av.open(io.BytesIO(data)) as source,
        av.open(url, "w", "rtsp", container_options=options) as sink,
    ):
        streams, began = (
            [sink.add_stream_from_template(s) for s in source.streams],
            time.monotonic(),
        )
        packets = sorted((p for p in source.demux() if p.size), key=lambda p: p.dts * p.time_base)
        for packet in packets:
            time.sleep(max(0, began + packet.dts * packet.time_base - time.monotonic()))
            packet.stream = streams[packet.stream.index]
            sink.mux(packet)


@contextmanager
def mjpeg_camera(pictures, fps, certificate=None, requests=None):
    """Its frames bear no times. Each viewer sees it from the start, and is noted in `requests`."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            if requests is not None:
                requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            began = time.monotonic()
            with suppress(OSError):
                for number, picture in enumerate(pictures):
                    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n"
                    time.sleep(max(0, began + number / fps - time.monotonic()))
                    self.wfile.write(head.encode() + b"\r\n" + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with http_server(Camera, certificate) as origin:
        yield f"{origin}/video.cgi"


@contextmanager
def http_server(handler, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
