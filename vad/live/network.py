"""Protects a camera's password: no proxy is used unless asked for, and TLS is verified."""

import os
import socket
import ssl
from urllib.parse import urlsplit

import av
import certifi

from vad.errors import VadError
from vad.live.address import Address

PROTOCOLS = "rtsp,rtsps,rtp,http,https,tcp,tls,crypto"  # A stream must not open a local file.
TLS_PORTS = {"https": 443, "rtsps": 322}
NO_PROXY = "none"  # FFmpeg ignores one that is no URL. An empty one would not reach HLS segments.


class UntrustedCertificate(VadError):
    """A camera's TLS certificate failed the check, so it was sent nothing."""


def ffmpeg_options(address: Address) -> dict[str, str]:
    """Return a stream's proxy and TLS options, whose defaults vary between FFmpeg versions."""
    options = {
        "protocol_whitelist": f"{PROTOCOLS},httpproxy" if address.proxy else PROTOCOLS,
        "http_proxy": address.proxy or NO_PROXY,
        "tls_verify": "0" if address.insecure else "1",
        "ca_file": _ca_file(),
    }
    if address.url.startswith("https://") and not address.insecure:
        # FFmpeg would fetch a playlist's segments, password and all, without these options.
        options["format_whitelist"] = ",".join(av.formats_available - {"hls"})
    return options


def exempt_from_proxy(address: Address) -> None:
    """Add an rtsps camera to `no_proxy`, since FFmpeg's RTSP client has no option for it."""
    if address.url.startswith("rtsps://") and "http_proxy" in os.environ:
        host = urlsplit(address.url).hostname
        exempt = os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",")
        if host not in exempt and exempt != ["*"]:
            os.environ["no_proxy"] = ",".join(filter(None, [*exempt, host]))


def certificate_problem(address: Address, timeout_s: float) -> str | None:
    """Return what is wrong with a camera's certificate, or None if it is not at fault."""
    parts = urlsplit(address.url)
    if parts.scheme not in TLS_PORTS or address.insecure or address.proxy:
        return None
    peer = parts.hostname, parts.port or TLS_PORTS[parts.scheme]
    context = ssl.create_default_context(cafile=_ca_file())
    try:
        with socket.create_connection(peer, timeout_s) as connection:
            context.wrap_socket(connection, server_hostname=parts.hostname).close()
    except ssl.SSLCertVerificationError as error:
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
            "name its authority's file in SSL_CERT_FILE, or skip the check with --insecure"
        )
    except OSError:
        pass
    return None


def _ca_file() -> str:
    """Return the file of trusted authorities: SSL_CERT_FILE, the system's, or certifi's."""
    # By itself, PyAV's FFmpeg would look only where Red Hat keeps the file.
    return ssl.get_default_verify_paths().cafile or certifi.where()
