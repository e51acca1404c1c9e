"""List the files that a person put in a folder."""

import os
from pathlib import Path

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def visible_files(root: Path) -> list[Path]:
    """At any depth and through links, sorted, and relative to `root`."""

    def refuse(error: OSError) -> None:
        raise error

    files, visited = [], set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(folder))
        folders[:] = [
            f for f in folders if is_visible(f) and os.path.realpath(Path(folder, f)) not in visited
        ]
        inside = Path(folder).relative_to(root)
        files += [inside / name for name in names if is_visible(name)]
    return sorted(files)
