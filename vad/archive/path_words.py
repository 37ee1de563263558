"""Tells which words of a file or folder name say something about the camera."""

import re

# What recorders call their own folders and files, whichever camera they hold.
FILLER = re.compile(
    r"""(mp4)?records?|recordings?|rec|rec[ms][0-9a-f]{2}|videos?|vid|mov|img|clips?|events?
    |(rec|vid|mov|img|clip|event|file|part)\d{3,}|\d\dm\d\ds
    |segments?|export|backup|dav|mp4|avi|h26[45]|x26[45]|datadir\d+|dcim|\d{3}media
    |main|sub|(main|sub|extra)_?stream|extra\d?|(hi|low)_quality|rotating|timelapse|dst|utc|gmt|am|pm
    |motion|alarm|continuous|schedule[d]?|timed?|manual|md(alarm)?""",
    re.I | re.X,
)
# These come after the time, to say what set off the recording or what was done to the file.
TRAILING_TAG = re.compile(
    r"person|people|human|vehicle|car|pet|animal|face|normal|copy|final|part|seg|dup|low|high",
    re.I,
)
BRAND = re.compile(r"[A-Z]{1,3}|reolink|amcrest|foscam|tapo|wyze|ipcam(era)?|cam(era)?", re.I)
CHANNEL = re.compile(
    r"(?<![a-z])(ch|chn|chan|channel|cam|camera)[-_ ]?\d{1,4}(?!\d)|^D\d\d?_", re.I
)
SUB_STREAM = re.compile(
    r"(?<![a-z])(sub(_?stream)?|extra(\d|_?stream)?"
    r"|recs[0-9a-f]{2}|[1-9]_rotating|low_quality)(?![a-z])",
    re.I,
)
MAC_ADDRESS = re.compile(r"(?<![^\W_])(?=\d*[A-F])[0-9A-F]{12}(?![^\W_])")
SEPARATORS = "-_.,@ "


def is_filler(word: str) -> bool:
    """Whether a word is one that recorders use for every camera."""
    return bool(FILLER.fullmatch(word))


def sub_stream_word(folders: list[str], name: str) -> str:
    """Return the word that marks a sub-stream with the separator before it, or else ""."""
    if found := SUB_STREAM.search(name):
        return f"/{name}"[found.start() : found.end() + 1]
    return next((f"/{folder}" for folder in folders if SUB_STREAM.fullmatch(folder)), "")


def without_filler(text: str) -> str:
    """Return the text before a date, without the stream and recording type that end it."""
    text = re.sub(r"_\d_(rotating|timelapse)", "", text).strip(f"{SEPARATORS}[(")
    while (last := re.search(r"[^-_.,@ ]+$", text)) and is_filler(last[0]):
        text = text[: last.start()].rstrip(SEPARATORS)
    return text


def without_counter(text: str, is_certain: bool) -> str:
    """Return the text without any number that counts files.

    That is any long, zero-padded number. With `is_certain`, other paths have shown that the last
    number is a counter, whatever its form.
    """
    if is_certain and not channel_in(text[-8:]):
        return re.sub(r"(?<![^\W_])\d+(?![^\W_])[-_ ]?(?=\D*$)", "", text)
    return re.sub(r"(?<![^\W_])0\d{3,}(?![^\W_])[-_ ]?", "", text)


def name_after_time(text: str) -> str:
    """Return a camera's name from the text after a time, or else "".

    Most such text is only an end time, a counter or flags.
    """
    if channel := channel_in(text):
        return channel
    if address := MAC_ADDRESS.search(text):
        return address[0]
    words = re.split(r"[-_.,@ ]+", re.sub(r"\[.*?\]|\(.*?\)", " ", text))
    return "_".join(
        word
        for word in words
        if re.fullmatch(r"[^\W\d_]{3,}\d{0,2}", word)
        and not re.fullmatch(r"[0-9A-F]+|[0-9a-f]+", word)
        and not is_filler(word.rstrip("0123456789"))
        and not is_filler(word)
        and not TRAILING_TAG.fullmatch(word.rstrip("0123456789"))
    )


def channel_in(text: str) -> str:
    """Return the channel that the text names, such as ch01, or else ""."""
    return found[0].rstrip("_") if (found := CHANNEL.search(text)) else ""


def is_brand(word: str) -> bool:
    """Whether a word is a few capitals or a maker's name, as all cameras of a make write."""
    return bool(BRAND.fullmatch(word)) and (len(word) > 3 or word.isupper())


def repeats(name: str, folders: list[str]) -> bool:
    """Whether a name is the same as one of the folders, ignoring case and punctuation."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]+", "", text.casefold())

    return plain(name) in map(plain, folders)
