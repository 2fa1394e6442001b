"""Lays out DOT in a process of its own, because a layout can neither be interrupted nor be sure to end."""

import os
import subprocess
import sys
import tempfile
from html import escape
from importlib.util import find_spec
from pathlib import Path

from mdpdsl.diagnostics import SpecError
from mdpdsl.files import cache_file

_MOST_SECONDS = 120
_PIXELS_PER_INCH = 144
_MOST_INCHES = 60
_SCRIPT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot", args=sys.argv[2]))
"""
_FONTS = """<?xml version="1.0"?>
<fontconfig>
  <include ignore_missing="yes">{system}</include>
  <dir>{folder}</dir>
  <cachedir>{cache}</cachedir>
  <alias><family>Helvetica</family><default><family>DejaVu Sans</family></default></alias>
</fontconfig>
"""


def drawn(dot: str, format: str) -> bytes:
    options = f"-Gdpi={_PIXELS_PER_INCH} -Gsize={_MOST_INCHES}" if format == "png" else ""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-c", _SCRIPT, format, options],
                input=dot.encode(),
                capture_output=True,
                timeout=_MOST_SECONDS,
                env={**os.environ, **_font_settings(Path(folder))},
            )
        except subprocess.TimeoutExpired:
            raise SpecError.of(
                f"the layout took more than {_MOST_SECONDS} seconds",
                help="draw less, with `--from` and `--depth`",
            ) from None
    if done.returncode or not done.stdout:
        reason = ["", *done.stderr.decode(errors="replace").strip().splitlines()][-1]
        libraries = "on Debian or Ubuntu, `apt install libglib2.0-0 libxrender1 libxext6 libexpat1`; `.dot` needs none"
        raise SpecError.of(f"Graphviz failed: {reason}", help=libraries if "ImportError" in reason else None)
    return done.stdout


def _font_settings(folder: Path) -> dict[str, str]:
    """Add matplotlib's fonts to the system's. Elsewhere than on Linux, a system always has fonts."""
    home = find_spec("matplotlib")
    if sys.platform != "linux" or not home or not home.origin:
        return {}
    places = {
        "system": os.environ.get("FONTCONFIG_FILE", "/etc/fonts/fonts.conf"),
        "folder": Path(home.origin).with_name("mpl-data") / "fonts" / "ttf",
        "cache": cache_file("fonts"),
    }
    settings = folder / "fonts.conf"
    settings.write_text(_FONTS.format_map({key: escape(str(path)) for key, path in places.items()}), encoding="utf-8")
    return {"FONTCONFIG_FILE": str(settings)}
