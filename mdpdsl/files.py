"""Writing files whole, and the user's cache folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

StrPath = str | os.PathLike[str]


def cache_file(name: str) -> Path:
    """A place in a folder of the user's own. Whoever writes there must bear with failure."""
    folder = Path(os.environ.get("MDPDSL_CACHE") or platformdirs.user_cache_dir("mdpdsl"))
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / name


@contextmanager
def written_whole(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once all of it is written."""
    target = Path(path).resolve()
    draft = target.with_name(f".mdpdsl-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
