"""The URLs of Gazebo's Fuel servers, and the cache in which Gazebo keeps their models."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

NEWEST = "tip"
_RENAMED_HOSTS = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")  # one server
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[^/]+)/(?:(?P<api>[\d.]+)/)?(?P<owner>[^/]+)/models/(?P<model>[^/]+)"
    r"(?:/(?P<version>\d+|tip))?(?:/files/(?P<file>.*)|/?)"
)


class FuelUrl(NamedTuple):
    """The owner and the model are spelled as in the URL, which may have `%20` or a space."""

    scheme: str
    host: str
    api: str  # the version of the server's interface
    owner: str
    model: str
    version: str  # a number, or NEWEST
    file: str  # within the model's folder; empty for the model itself

    @staticmethod
    def of(uri: str) -> "FuelUrl | None":
        """None if it is no such URL."""
        if not (url := _URL.fullmatch(uri)):
            return None
        return FuelUrl(
            scheme=url["scheme"],
            host=url["host"].lower(),
            api=url["api"] or "1.0",
            owner=url["owner"],
            model=url["model"],
            version=url["version"] or NEWEST,
            file=unquote(url["file"] or ""),
        )

    @property
    def models_folder(self) -> Path:
        """Where Gazebo keeps this model's versions. It lowers the case of a name, but does not decode it."""
        return (
            cache_folders()[0] / _host_folder(self.host) / self.owner.lower() / "models" / self.model.lower()
        )

    def cached(self) -> Path | None:
        """The file or folder in the newest downloaded version that the URL allows."""
        name = unquote(f"{self.owner}/models/{self.model}")
        spellings = dict.fromkeys(
            [name.lower(), quote(name).lower(), f"{self.owner}/models/{self.model}".lower(), name]
        )
        hosts = [self.host, *_RENAMED_HOSTS] if self.host in _RENAMED_HOSTS else [self.host]
        folders = [
            root / _host_folder(host) / spelling
            for root in cache_folders()
            for host in hosts
            for spelling in spellings
        ]
        pattern = "*" if self.version == NEWEST else self.version
        versions = [version for folder in folders for version in folder.glob(pattern)]
        versions.sort(key=lambda version: version_numbers(version.name), reverse=True)
        return next((version / self.file for version in versions if (version / self.file).exists()), None)


def cache_folders() -> list[Path]:
    """Gazebo's cache, and then that of its releases under the name Ignition."""
    if chosen := os.environ.get("GZ_FUEL_CACHE_PATH") or os.environ.get("IGN_FUEL_CACHE_PATH"):
        return [Path(chosen)]
    return [Path.home() / ".gz" / "fuel", Path.home() / ".ignition" / "fuel"]


def version_numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _host_folder(host: str) -> str:
    return host.replace(":", "%3A").replace("@", "%40")
