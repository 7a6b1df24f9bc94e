"""What a test run was asked to do."""

from dataclasses import dataclass
from pathlib import Path

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._store import SUFFIX


@dataclass(frozen=True)
class Settings:
    root: Path
    """What the ids in the store are relative to."""
    store_folder: Path
    id_prefix: str
    """The path from `root` to pytest's root directory, which goes in front of every node id."""
    config: Config
    config_file: str = "pytest.ini"
    """The file that holds pytest's configuration, or would hold it, from the folder in which pytest was started."""
    pytest_folder: Path | None = None
    """The folder of `tmp_path`, if `--basetemp` has moved it."""
    strict: bool = False
    update: bool = False
    prune: bool = False
    keep_caching: bool = False
    probe: bool = False
    offline: bool = False
    coverage: bool = False
    reason: str | None = None
    reports: tuple[Path, ...] = ()
    trace: Path | None = None


def find_store_root(start: Path, folder: str) -> Path:
    """Without a configuration file, the root follows the working directory. The store must stay where it is."""
    for directory in start, *start.parents:
        if any((directory / folder / "tests").glob(f"*.{SUFFIX}")):
            return directory
        if (directory / ".git").exists():
            break
    return start


def find_store_folder(root: Path, config: Config) -> Path:
    folder = root / config.snapshot_dir
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"prefix_snapshot_dir: {config.snapshot_dir} is a file, or lies in one")
    return folder
