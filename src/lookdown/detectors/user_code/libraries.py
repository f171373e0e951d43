"""Telling a user's own files from those of Python, its installed libraries and lookdown."""

import functools
import site
import sysconfig
from pathlib import Path

from lookdown.runs.keys import file_key, key_of

OUR_FOLDER = Path(__file__).resolve().parents[2]
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")


def is_users(path: Path) -> bool:
    """For a resolved path. A package installed with `pip install -e` is the user's: it can be edited."""
    return not any(path.is_relative_to(folder) for folder in _other_folders())


def installed_key() -> str:
    """A key of every installed library. RECORD holds the hash of each file, so a rebuilt wheel counts too."""
    records = (record for folder in _site_folders() for record in folder.glob("*.dist-info/RECORD"))
    return key_of(sorted(map(file_key, records)))


def _site_folders() -> set[Path]:
    return {Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())}


@functools.cache
def _other_folders() -> list[Path]:
    standard_library = Path(sysconfig.get_path("stdlib")).resolve()
    return [*_site_folders(), standard_library, OUR_FOLDER, *map(Path, _SYSTEM_FOLDERS)]
