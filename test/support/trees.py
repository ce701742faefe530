"""Compares folders by their files."""

import hashlib


def files_of(folder):
    """A digest of each file that is not hidden, by its path in the folder."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        str(name): hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for name in names
        if not name.parts[0].startswith(".")
    }
