"""Tells which files hold video, by their extension or their first bytes."""

import re
from pathlib import PurePosixPath

VIDEO = """
    .264 .265 .3gp .asf .avc .avi .dav .f4v .flv .h264 .h265 .hevc .ifv .m2ts .m2v .m4v .mjpeg
    .mjpg .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ps .ts .vob .webm .wmv
""".split()  # noqa: SIM905
NOT_VIDEO = """
    .aac .bmp .csv .db .dll .doc .docx .exe .gif .heic .htm .html .idx .ini .jpeg .jpg .json .log
    .m3u .m3u8 .m4a .md .mp3 .parquet .pdf .png .py .smi .srt .tif .tiff .txt .wav .webp .xls .xlsx
    .xml .yaml .zip
""".split()  # noqa: SIM905
VIDEO_SIGNATURE = re.compile(
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI |DHAV|IMKH|HXV[ST]|FLV\x01|0&\xb2u"
    rb"|\0\0\x01\xba|\0\0\0\x01[\x67\x27\x40\x09]|G.{187}G.{187}G",
    re.DOTALL,
)

EXPORT_ADVICE = "export it as MP4 or AVI from the recorder or its own player"
PROPRIETARY = {
    ".bvr": ("Blue Iris", "export the clip as MP4 from Blue Iris"),
    ".ubv": ("Ubiquiti UniFi Protect", "export it from Protect, or use unifi-protect-remux"),
    ".psf": ("Digital Watchdog VMAX", EXPORT_ADVICE),
    **dict.fromkeys([".g64", ".g64x"], ("Genetec", "export it as MP4 from Security Desk")),
    ".ave": ("Avigilon", "export it as AVI from the Avigilon player"),
    ".blk": ("Milestone XProtect", "export it as MKV or AVI from the Smart Client"),
    ".psx": ("exacqVision", "export it as MP4 or AVI from the exacqVision client"),
    ".sec": ("Samsung or Hanwha", EXPORT_ADVICE),
    **dict.fromkeys([".cme", ".cva"], ("March Networks", EXPORT_ADVICE)),
    **dict.fromkeys(
        ".3r .600 .arv .avd .box .dar .drv .dv4 .dv5 .dvr .dvt .h3r .irf .n3r .nvf .nvr .re4 .rf "  # noqa: SIM905
        ".rms .ssf .v264 .vse .xpa".split(),
        ("a recorder", EXPORT_ADVICE),
    ),
}


def extension(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def is_video_by_name(path: str) -> bool | None:
    """Return whether the extension is a video's, or None if only the content can tell."""
    if extension(path) in VIDEO or extension(path) in PROPRIETARY:
        return True
    return False if extension(path) in NOT_VIDEO else None


def is_packed(path: str) -> bool:
    """Whether the file is a compressed archive or a disk image."""
    return extension(path) in (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".iso")


def closed_format_advice(path: str) -> str | None:
    """Return how to convert a proprietary format, or None for any other format."""
    if not (known := PROPRIETARY.get(extension(path))):
        return None
    return f"{extension(path)} is a closed format of {known[0]}; {known[1]}"
