"""The `pattern` of a cameras file, for layouts that the general rules misread."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from vad.archive.layouts import ParsedPath, read_folders
from vad.archive.path_words import sub_stream_word
from vad.archive.timestamps import MONTH_NAME, hour_of_day, month_number

CODES = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": r"\d\d?",
    "b": MONTH_NAME,
    "d": r"\d\d?",
    "H": r"\d\d?",
    "I": r"\d\d?",
    "p": "[ap]m",
    "M": r"\d\d",
    "S": r"\d\d",
    "s": r"\d{9,10}",
}
MOST_WILDCARDS = 8  # Each one multiplies what a failing match must try.


@dataclass(frozen=True)
class PathPattern:
    """A pattern such as `{camera}/%d%m%y/%H%M%S`, compiled to a regular expression."""

    text: str
    expression: re.Pattern[str]
    fields: list[str]  # What each group of the expression holds: "camera", or a key of CODES.

    @classmethod
    def parse(cls, text: str) -> "PathPattern":
        """Compile a pattern, or raise a ValueError that says what is wrong with it."""
        pieces, fields = [], []
        for token in re.findall(r"\{[^}]*\}|%.?|\*+/?|.", text.replace("\\", "/").lstrip("/")):
            if token.lower() == "{camera}":
                fields.append("camera")
                pieces.append("([^/]+?)")
            elif token[0] == "%" and token[1:] in CODES:
                fields.append(token[1:])
                pieces.append(f"({CODES[token[1:]]})")
            elif token[0] in "{%" and token != "%%":
                codes = " ".join(f"%{code}" for code in CODES)
                raise ValueError(f"{token} is not known; use {{camera}}, * and {codes}")
            elif token.startswith("**"):
                pieces.append("(?:.*/)?" if token.endswith("/") else ".*")
            else:
                pieces.append(token.replace("*", "[^/]*") if "*" in token else re.escape(token[0]))
        _check(set(fields), fields.count("camera") + len(re.findall(r"\*+", text)))
        expression = re.compile(rf"(?:^|/){''.join(pieces)}(?:\.\w+)?$", re.I)
        return cls(text, expression, fields)

    def read(self, path: str, by_rules: ParsedPath) -> ParsedPath | None:
        """Parse a path, or return None if it does not match.

        Whatever the pattern leaves out is taken from `by_rules`, the general rules' result.
        """
        if not (match := self.expression.search(path)):
            return None
        pairs = list(zip(self.fields, match.groups(), strict=True))
        values = dict(reversed(pairs))  # The first of each, since a name may give its end too.
        cameras = dict.fromkeys(value for name, value in pairs if name == "camera")
        above = read_folders(path[: match.start()].split("/")).names
        camera = "/".join(filter(None, [*above, *cameras])) if cameras else None
        try:
            day, start = _when(values) or (by_rules.day, by_rules.start)
        except ValueError:
            return ParsedPath(
                camera or by_rules.camera, date_warning="the pattern gives it no real date"
            )
        word = by_rules.sub_stream_word or sub_stream_word([], path.rpartition("/")[2])
        return ParsedPath(camera or by_rules.camera, start, day, word)


def _check(fields: set[str], wildcards: int) -> None:
    """Raise ValueError if the fields do not make up a camera, a date or a time."""
    parts = [bool(fields & set(codes)) for codes in ("Yy", "mb", "d")]
    if not fields:
        raise ValueError("it names neither {camera} nor a date")
    if fields - {"camera", "s"} and not all(parts):
        raise ValueError("a date needs a year (%Y), a month (%m) and a day (%d)")
    if ("I" in fields) != ("p" in fields):
        raise ValueError("%I and %p go together")
    if bool(fields & {"H", "I"}) != ("M" in fields):
        raise ValueError("a time needs an hour (%H) and a minute (%M)")
    if wildcards > MOST_WILDCARDS:
        raise ValueError(f"it has over {MOST_WILDCARDS} wildcards")


def _when(values: dict[str, str]) -> tuple[date | None, datetime | None] | None:
    """Return the day and the start that the matched fields give, or None if they give none."""
    if "s" in values:
        return None, datetime.fromtimestamp(int(values["s"]), UTC)
    if "d" not in values:
        return None
    year = int(values["Y"]) if "Y" in values else 2000 + int(values["y"])
    day = date(year, month_number(values.get("m") or values["b"]), int(values["d"]))
    if "M" not in values:
        return day, None
    hour = int(values["H"]) if "H" in values else hour_of_day(int(values["I"]), values["p"])
    return day, datetime.combine(day, time(hour, int(values["M"]), int(values.get("S", 0))))
