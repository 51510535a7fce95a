"""Every request to Hugging Face, and every file that is put in its cache.

The hub's own client only says where things are. Its downloads start over after a failure, and their
telemetry can be turned off only for the whole process.
"""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
from filelock import FileLock
from huggingface_hub import constants, get_token, hf_hub_url, try_to_load_from_cache
from tqdm import tqdm

from fondly.errors import ModelNotConfigured

PAUSE_SECONDS = 1.0
_TRIES_WITHOUT_PROGRESS = 3
_MOST_REDIRECTS = 10
_FILE_NAME = re.compile(r"\w[\w-]*", re.ASCII)
_SHA256 = re.compile(r"[0-9a-f]{64}")

OnProgress = Callable[[int, int], None]
"""Takes the bytes that are in hand, and the file's size."""


class DownloadFailed(ModelNotConfigured):
    pass


class NoSuchFile(DownloadFailed):
    pass


class Offline(DownloadFailed):
    pass


class _Remote(NamedTuple):
    commit: str
    etag: str
    size: int | None
    sha256: str | None


def cached(repository: str, name: str, cache: Path | None = None) -> Path | None:
    try:
        found = try_to_load_from_cache(repository, name, cache)
    except ValueError:
        raise DownloadFailed(f"{repository} is neither a folder nor a name on Hugging Face.") from None
    return Path(found) if isinstance(found, str) else None


def download(
    repository: str, name: str, on_progress: OnProgress | None = None, cache: Path | None = None
) -> Path:
    """The file in the hub's cache, or in `cache`. What arrived before a failure is kept, and isn't fetched again."""
    if found := cached(repository, name, cache):
        return found
    url, folder = hf_hub_url(repository, name), f"models--{repository.replace('/', '--')}"
    with _client(f"{name} of {repository}", in_hub_cache=not cache) as client:
        cache = cache or Path(constants.HF_HUB_CACHE)
        remote = _describe(client, url)
        target = cache / folder / "snapshots" / remote.commit / name
        partial = cache / folder / "blobs" / f"{remote.etag}.incomplete"
        reference = cache / folder / "refs" / "main"
        for each in (target, partial, reference):
            each.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / ".locks" / folder / f"{remote.etag}.lock"), _bar(name) as draw:
            if not target.is_file():
                # The hub's client leaves these when it is killed.
                for abandoned in partial.parent.glob(f"{remote.etag}.*.incomplete"):
                    abandoned.unlink()
                _complete(client, url, remote, partial, on_progress or draw)
                partial.replace(target)
            draft = partial.with_suffix(".ref")
            draft.write_text(remote.commit)
            draft.replace(reference)
    return target


def list_files(repository: str) -> dict[str, int]:
    """Each file's path and size."""
    files: dict[str, int] = {}
    url: str | None = f"{constants.ENDPOINT}/api/models/{repository}/tree/main?recursive=true"
    with _client(repository) as client:
        while url:
            page = client.get(url).raise_for_status()
            files |= {each["path"]: each["size"] for each in page.json() if each["type"] == "file"}
            url = page.links.get("next", {}).get("url")
    return files


def read_start(repository: str, name: str, size: int) -> bytes:
    """Up to `size` bytes, and fewer if the connection is cut."""
    url, wanted, start = hf_hub_url(repository, name), {"Range": f"bytes=0-{size - 1}"}, b""
    with (
        _client(f"{name} of {repository}") as client,
        client.stream("GET", url, headers=wanted) as response,
        suppress(httpx2.RemoteProtocolError, httpx2.ReadError),
    ):
        for chunk in response.raise_for_status().iter_bytes():
            start += chunk
            if len(start) >= size:
                break
    return start[:size]


class _TokenIfRefused(httpx2.Auth):
    """A public model is fetched without saying who wants it."""

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        response = yield request
        refused = response.status_code in (401, 403, 404, 429) and not _lacks_file(response)
        ours = request.url.netloc == httpx2.URL(constants.ENDPOINT).netloc
        if refused and ours and not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
            request.headers["Authorization"] = f"Bearer {token}"
            yield request


@contextmanager
def _client(subject: str, *, in_hub_cache: bool = True) -> Iterator[httpx2.Client]:
    failed = f"{subject} can't be downloaded from Hugging Face"
    if constants.is_offline_mode():
        raise Offline(f"{failed} while HF_HUB_OFFLINE is set.")
    try:
        with httpx2.Client(
            auth=_TokenIfRefused(),
            headers={"User-Agent": "fondly", "Accept-Encoding": "identity"},
            follow_redirects=True,
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        ) as client:
            yield client
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        if _lacks_file(error.response):
            raise NoSuchFile(f"Hugging Face has no {subject}: check the name.") from None
        if status in (401, 403, 404):
            raise DownloadFailed(
                f"{failed} (HTTP {status}): check the name, or set HF_TOKEN if it is gated or private."
            ) from None
        raise DownloadFailed(f"{failed} (HTTP {status}): try again later.", retryable=True) from None
    except httpx2.HTTPError as error:
        cause = "it timed out" if isinstance(error, httpx2.TimeoutException) else str(error).rstrip(".")
        raise DownloadFailed(
            f"{failed} ({cause or type(error).__name__}): check the connection and try again. "
            "The download resumes where it stopped.",
            retryable=True,
        ) from None
    except OSError as error:
        if not in_hub_cache:
            raise
        raise DownloadFailed(
            f"{subject} can't be saved in {constants.HF_HUB_CACHE} ({error.strerror or error}): "
            "make room there, or set HF_HOME to another folder."
        ) from error
    except (ValueError, KeyError, TypeError, ImportError, httpx2.InvalidURL) as error:
        raise DownloadFailed(
            f"{failed}, since the hub isn't what answers ({type(error).__name__}): check HF_ENDPOINT, "
            "any proxy, and whether the network wants you to sign in."
        ) from error


def _lacks_file(response: httpx2.Response) -> bool:
    """A mirror may not say whether it is the file or the repository that it lacks."""
    return response.status_code == 404 and response.headers.get("X-Error-Code") in (
        None,
        "EntryNotFound",
    )


def _persist(attempt: Callable[[], None], progress: Callable[[], int] = int) -> None:
    """Tries again after a passing fault, for as long as that gets any further."""
    furthest, failures = progress(), 0
    while True:
        try:
            return attempt()
        except (httpx2.TransportError, httpx2.HTTPStatusError) as error:
            status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else 500
            failures = 0 if progress() > furthest else failures + 1
            furthest = max(furthest, progress())
            if failures == _TRIES_WITHOUT_PROGRESS or (status < 500 and status not in (408, 429)):
                raise
            time.sleep(PAUSE_SECONDS * failures)


def _describe(client: httpx2.Client, url: str) -> _Remote:
    """The hub describes a large file as it redirects to its storage."""
    headers = httpx2.Headers()

    def ask() -> None:
        response = client.head(url, follow_redirects=False)
        for _ in range(_MOST_REDIRECTS):
            if not response.next_request or "X-Linked-Size" in response.headers:
                break
            headers.update({name: value for name, value in response.headers.items() if name[:2] == "x-"})
            response = client.send(response.next_request, follow_redirects=False)
        if response.is_error:
            response.raise_for_status()
        headers.update(response.headers)

    _persist(ask)
    commit, linked = headers["X-Repo-Commit"], headers.get("X-Linked-ETag")
    etag = (linked or headers["ETag"]).removeprefix("W/").strip('"')
    if not (_FILE_NAME.fullmatch(commit) and _FILE_NAME.fullmatch(etag)):
        raise ValueError("These name files.")
    size = headers.get("X-Linked-Size") or headers.get("Content-Length")
    return _Remote(
        commit, etag, int(size) if size else None, etag if linked and _SHA256.fullmatch(etag) else None
    )


def _complete(client: httpx2.Client, url: str, remote: _Remote, partial: Path, report: OnProgress) -> None:
    def append() -> None:
        if file.tell() == remote.size:
            return
        rest = {"Range": f"bytes={file.tell()}-"} if 0 < file.tell() < (remote.size or 0) else {}
        with client.stream("GET", url, headers=rest) as response:
            if response.raise_for_status().status_code != 206:
                file.seek(0)
                file.truncate()
            try:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    report(file.tell(), max(remote.size or 0, file.tell()))
            except (httpx2.RemoteProtocolError, httpx2.ReadError):
                if remote.size is None:
                    raise
        if file.tell() < (remote.size or 0):
            raise httpx2.ReadError(f"the connection was cut after {file.tell():,} of {remote.size:,} bytes")

    with partial.open("ab+") as file:
        _persist(append, file.tell)
        file.flush()
        os.fsync(file.fileno())
        whole = remote.size in (None, file.tell())
        if whole and remote.sha256:
            file.seek(0)
            whole = hashlib.file_digest(file, "sha256").hexdigest() == remote.sha256
    if not whole:
        partial.unlink()
        raise httpx2.DecodingError("it arrived damaged, and was discarded")


@contextmanager
def _bar(name: str) -> Iterator[OnProgress]:
    """Drawn only on a terminal, and only once there is progress to show."""
    hidden = not (sys.stderr and sys.stderr.isatty())
    with tqdm(desc=name, unit="B", unit_scale=True, disable=hidden, leave=False, delay=0.5) as bar:

        def draw(done: int, size: int) -> None:
            bar.total = size
            bar.update(done - bar.n)

        yield draw
