"""Brings a world's Fuel models into Gazebo's cache. No other module downloads anything."""

import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote
from urllib.request import urlopen
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.clones import forget_listings, is_model_folder
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import read_xml, text_of
from lidar_sim_ros.scene.loaders.sdf.fuel import NEWEST, FuelUrl, cache_folders
from lidar_sim_ros.scene.loaders.sdf.macros import Arguments, read_expanded
from lidar_sim_ros.scene.loaders.sdf.resources import MissingResourceError, resolve, sdf_file

Report = Callable[[str, int, int | None], None]  # takes a model's name, its bytes so far, and its size
PATIENCE = 30  # seconds without a byte
CHUNK = 1 << 18  # bytes
LARGEST_ARCHIVE = 2 * 2**30  # bytes
LARGEST_MODEL = 4 * 2**30  # bytes, unpacked
SMALL_MODEL = 64 * 2**20  # bytes, which any archive may expand to
MOST_EXPANSION = 100  # times the archive's size, beyond that
MOST_FILES = 20_000  # of a model
MOST_MODELS = 2000
LONGEST_LINK = 8192  # bytes


class Downloader:
    """Walks a world and the models that it includes, and fetches those from Fuel that the cache lacks.

    Attributes:
        fetched: The folders of the models that were downloaded.
        failures: A line for each model that could not be. The others are fetched all the same.
    """

    def __init__(self, report: Report) -> None:
        self.fetched: list[Path] = []
        self.failures: list[str] = []
        self._report = report
        self._tried: set[FuelUrl] = set()
        self._visited: set[Path] = set()

    def download(self, world: str, arguments: Arguments | None = None) -> None:
        """`world` is a file, a model's folder or a Fuel model's URL. `arguments` are xacro's."""
        forget_listings()
        if "://" in world and not FuelUrl.of(world):
            raise InputError(f"{world} is not the URL of a Fuel model: give a world as a file")
        if "://" in world:
            self._follow(world, (), is_include=True)
            return
        path = sdf_file(Path(world).expanduser())
        with blamed_on(path):
            root = read_expanded(path, arguments)
        self._walk(root, (path,))

    def _walk(self, root: Element, files: tuple[Path, ...]) -> None:
        for include in root.iter("include"):
            self._follow(text_of(include, "uri"), files, is_include=True)
        for element in root.iter():  # meshes and textures may lie in other models
            uri = element.get("filename") or (element.text or "").strip()
            if (url := FuelUrl.of(uri)) and url.file:
                self._follow(uri, files, is_include=False)

    def _follow(self, uri: str, files: tuple[Path, ...], *, is_include: bool) -> None:
        if url := FuelUrl.of(uri):
            self._fetch_once(url._replace(file=""))
        if not is_include:
            return
        try:
            path = sdf_file(resolve(uri, files))
        except MissingResourceError:
            return  # it has failed, or it is not from Fuel
        if path.resolve() not in self._visited:
            self._visited.add(path.resolve())
            with blamed_on(path):
                root = read_xml(path)
            self._walk(root, (*files, path))

    def _fetch_once(self, url: FuelUrl) -> None:
        if url in self._tried or url.cached():
            return
        self._tried.add(url)
        if len(self._tried) > MOST_MODELS:
            raise InputError(f"the world needs more than {MOST_MODELS:,} models from Fuel")
        try:
            self.fetched.append(_fetch(url, self._report))
        except (InputError, OSError, HTTPException, UnicodeError) as error:
            self.failures.append(f"{unquote(url.model)} from {url.host}: {error}")


def _fetch(url: FuelUrl, report: Report) -> Path:
    """Download one model, and return its folder. It appears there whole or not at all."""
    if any(unquote(part) in (".", "..") for part in (url.host, url.owner, url.model)):
        raise InputError("its URL leads out of the cache")
    cache = cache_folders()[0]
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=cache) as scratch:
        archive = Path(scratch, "model.zip")
        unpacked = Path(scratch, "model")
        url = url._replace(version=_save_archive(url, archive, report))
        _unpack(archive, unpacked)
        _point_to_cache(unpacked, url)
        folder = url.models_folder / url.version
        folder.parent.mkdir(parents=True, exist_ok=True)
        if not folder.exists():  # another download may have been quicker
            unpacked.rename(folder)
    return folder


@contextmanager
def _opened(address: str) -> Iterator[Any]:
    if not re.match("https?://", address):
        raise InputError(f"the server's link is no web address: {address[:80]!r}")
    with urlopen(address, timeout=PATIENCE) as response:
        yield response


def _save_archive(url: FuelUrl, target: Path, report: Report) -> str:
    """Returns the model's version. The server answers with the archive, or with a link to it."""
    owner, model = (quote(unquote(name), safe="") for name in (url.owner, url.model))
    route = f"{url.api}/{owner}/models/{model}/{url.version}/{model}.zip?link=true"
    with _opened(f"{url.scheme}://{url.host}/{route}") as response:
        stated = response.headers.get("X-Ign-Resource-Version", "").strip()
        if response.headers.get("Content-Type", "").startswith("text/plain"):
            with _opened(response.read(LONGEST_LINK).decode().strip()) as linked:
                _save(linked, target, unquote(url.model), report)
        else:
            _save(response, target, unquote(url.model), report)
    if url.version != NEWEST:
        return url.version
    return stated if re.fullmatch(r"[0-9]{1,9}", stated) else "1"


def _save(response: Any, target: Path, name: str, report: Report) -> None:
    size = response.length
    done = 0
    with target.open("wb") as file:
        while max(done, size or 0) <= LARGEST_ARCHIVE and (chunk := response.read(CHUNK)):
            done += file.write(chunk)
            report(name, done, size)
    if max(done, size or 0) > LARGEST_ARCHIVE:
        raise InputError(f"its archive is larger than {LARGEST_ARCHIVE >> 30} GB")
    if size and done < size:
        raise InputError(f"the connection ended after {done:,} of {size:,} bytes")


def _unpack(archive: Path, folder: Path) -> None:
    """zipfile makes no links, and gives no more bytes than a member declares."""
    limit = min(max(SMALL_MODEL, MOST_EXPANSION * archive.stat().st_size), LARGEST_MODEL)
    with blamed_on(Path(archive.name)), zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
        size = sum(member.file_size for member in members)
        if size > limit or len(members) > MOST_FILES:
            raise InputError(f"it would expand to {len(members):,} files of {size >> 20:,} MB")
        if size > shutil.disk_usage(archive).free:
            raise InputError(f"the disk has no room for its {size >> 20:,} MB")
        for member in members:
            path = PurePosixPath(member.filename)
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"it would write outside its folder, to {member.filename[:80]!r}")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError("it uses a compression whose memory cannot be bounded")
        opened.extractall(folder)
    if not is_model_folder(folder):
        raise InputError("its archive holds no model.config")


def _point_to_cache(folder: Path, url: FuelUrl) -> None:
    """A cached folder is named after its version, so Gazebo needs `model://NAME/FILE` turned into a URL."""
    own = f"{url.scheme}://{url.host}/{url.api}/{url.owner}/models/{url.model}/{url.version}/files/"
    for file in folder.rglob("*.sdf"):
        file.write_bytes(
            re.sub(rb"model://[^/<]+/(?=[^<\s])", lambda _: escape(own).encode(), file.read_bytes())
        )
