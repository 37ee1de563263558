"""Cameras on loopback: a real RTSP server, and Motion JPEG over HTTP."""

import io
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import yaml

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


@contextmanager
def rtsp_camera(folder, port, data):
    """MediaMTX, with a file's bytes played into its path /door in real time."""
    rights = [{"action": "read"}, {"action": "publish"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": USER, "pass": PASSWORD, "permissions": rights}],
        "paths": {"door": {}},
    }
    (file := folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
    url = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{port}/door"
    publisher = threading.Thread(target=_publish, args=(url, data), daemon=True)
    with subprocess.Popen([program("mediamtx"), file], cwd=folder) as server:
        try:
            wait_for(lambda: is_listening(port))
            publisher.start()
            yield url
        finally:
            server.kill()


def _publish(url, data):
    options = {"rtsp_transport": "tcp"}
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
def mjpeg_camera(pictures, fps):
    """Its frames bear no times. Each viewer sees it from the start."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            began = time.monotonic()
            with suppress(ConnectionError):
                for number, picture in enumerate(pictures):
                    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n"
                    time.sleep(max(0, began + number / fps - time.monotonic()))
                    self.wfile.write(head.encode() + b"\r\n" + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/video.cgi"
        server.shutdown()
