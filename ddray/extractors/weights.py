"""Networks' weights: fetched once, checked by SHA-256 and cached, or taken from a folder."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from ddray import storage
from ddray.errors import DdrayError, StorageError, WeightsError, WeightsFetchError
from ddray.keys import make_key
from ddray.settings import ExtractionSettings


def cache_folder() -> Path:
    return Path(os.environ.get("DDRAY_CACHE") or platformdirs.user_cache_dir("ddray")).expanduser().absolute()


def sha256_of(path: Path | str) -> str:
    """Return the file's SHA-256. It is remembered by size and times, as every worker asks and VGG16 has 550 MB."""
    status = os.stat(path)
    key = make_key(os.path.realpath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "sha256" / key
    if note.is_file():
        return note.read_text()
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    storage.write_bytes(str(note), digest.encode())
    return digest


def cached(name: str, write: Callable[[Path], object], sha256: str | None = None) -> Path:
    """Return the cache's file `name`. One that is missing or has changed is first made by `write(temporary path)`.

    Of several processes that ask at once, one writes and the others wait.
    """
    path = cache_folder() / name
    seal = path.with_name(f"{path.name}.sha256")

    def is_intact() -> bool:
        return path.is_file() and seal.is_file() and sha256_of(path) == (sha256 or seal.read_text("latin-1"))

    if is_intact():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            if not is_intact():
                partial = Path(folder, path.name)
                write(partial)
                partial.replace(path)
                _check(path, sha256, f"The download of {name}", WeightsFetchError)
                storage.write_bytes(str(seal), sha256_of(path).encode())
    except OSError as error:
        if isinstance(error, StorageError) and name.startswith("s3/"):
            raise  # The bucket's fault, not the cache's.
        raise WeightsFetchError(f'Cannot write "{path}": {error}. Set DDRAY_CACHE to a writable folder.') from error
    return path


def local_copy(path: str) -> Path:
    """Return a file on this machine that holds the weights a user named, by a local or an s3:// path."""
    path = storage.absolute(path)
    if not storage.exists(path) or storage.is_folder(path):
        raise WeightsError(f'There is no weights file at "{path}".')
    if not storage.is_remote(path):
        return Path(path)
    info = storage.file_info(path)
    name = f"s3/{make_key(path, info.size, info.stamp)}/{Path(path).name}"
    return cached(name, lambda target: target.write_bytes(storage.read_bytes(path)))


def from_folder(folder: str | None, name: str, sha256: str | None) -> Path | None:
    """Return the file `name` of a user's folder, or None when it is not there. Other content is refused."""
    if folder is None:
        return None
    path = storage.join(storage.absolute(folder), name)
    if not storage.exists(path):
        return None
    copy = local_copy(path)
    _check(copy, sha256, f'"{path}"', WeightsError)
    return copy


def from_hub(repo: str, revision: str, filename: str, sha256: str | None, settings: ExtractionSettings) -> Path:
    """Return a Hugging Face file: from `<weights_folder>/<repo>/<filename>`, else the cache, else the hub.

    `revision` is a full commit id, so that the file can still be fetched after its owner replaces it.
    """
    name = f"{repo}/{filename}"

    def download(target: Path) -> None:
        import huggingface_hub as hub

        try:
            # A download retries for minutes; this fails at once when the hub is out of reach.
            hub.get_hf_file_metadata(hub.hf_hub_url(repo, filename, revision=revision))
            fetched = hub.hf_hub_download(repo, filename, revision=revision, local_dir=target.parent / "download")
            shutil.move(fetched, target)
        except Exception as error:  # its HTTP client's errors share no base with its own
            reason = str(error).strip().partition("\n")[0]
            raise WeightsFetchError(
                f'Cannot download "{filename}" of the Hugging Face repository "{repo}" at revision {revision} '
                f'({reason}). Save it as "{settings.weights_folder or "FOLDER"}/{name}", with the setting '
                "weights_folder naming that folder."
            ) from error

    return from_folder(settings.weights_folder, name, sha256) or cached(f"hub/{name}", download, sha256)


def _check(path: Path, sha256: str | None, what: str, error: type[DdrayError]) -> None:
    if sha256 is not None and (found := sha256_of(path)) != sha256:
        raise error(f"{what} is damaged or another version: its SHA-256 is {found}, not {sha256}. Fetch it again.")
