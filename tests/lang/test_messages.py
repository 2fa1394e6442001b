"""Each spec in `bad/` must give exactly the text beside it. Set MDPDSL_REWRITE=1 to write the texts anew."""

import os
from pathlib import Path

import pytest

import mdpdsl


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("bad").glob("*.mdp")), ids=lambda path: path.stem)
def test_the_exact_messages(path):
    try:
        diagnostics = mdpdsl.loads(path.read_text(encoding="utf-8"), name=path.name, max_states=10**6).warnings
    except mdpdsl.SpecError as error:
        diagnostics = error.diagnostics
    text, expected = "\n\n".join(map(str, diagnostics)) + "\n", path.with_suffix(".txt")
    if os.environ.get("MDPDSL_REWRITE"):
        expected.write_text(text, encoding="utf-8")
    assert diagnostics
    assert text == expected.read_text(encoding="utf-8")


def test_the_mark_lines_up_under_wide_characters_and_control_characters_are_spelled_out():
    with pytest.raises(mdpdsl.SpecError) as caught:
        mdpdsl.loads('state 終\n\t"終" != "\x1b[31m" -> nowhere')
    assert str(caught.value).splitlines()[3:5] == [
        '2 |     "終" != "\\x1b[31m" -> nowhere',
        "  | " + " " * 26 + "^" * 7,
    ]
