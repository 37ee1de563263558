import pytest

from vad.errors import InputError
from vad.yaml_file import parse_mapping


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("cameras:_\n  gate: A", 1),
        ("cameras: _\r\n  gate: A", 1),
        ("cameras:\n  gate:\n    name:_A", 3),
        ('cameras:\n  "usb/gate":_"gate"', 2),
        ("cameras:\n__gate: A", 2),
        ("cameras: {gate:_A}", 1),
        ("pattern:\n  -_a", 2),
    ],
)
def test_a_no_break_space_in_the_syntax_is_named(text, line, as_text):
    with pytest.raises(InputError, match=rf"a\.yaml, line {line}: .*U\+00A0 no-break space"):
        parse_mapping(text.replace("_", "\xa0").encode(), "a.yaml", as_text)


def test_one_in_a_recipes_key_is_named():
    with pytest.raises(InputError, match=r"line 1: column 12 .* no-break space"):
        parse_mapping("sensitivity\xa0: 0.9".encode(), "a.yaml")


def test_one_in_a_value_or_a_comment_is_kept():
    text = "# note:_x\na: Front_Gate # see:_y\nb: 'time:_now'".replace("_", "\xa0")
    assert parse_mapping(text.encode(), "a.yaml") == {"a": "Front\xa0Gate", "b": "time:\xa0now"}
