"""One request to S3: repeated through an outage, and its failure put in words that the user can act on."""

import logging
import time
from collections.abc import Callable

import aiohttp
import s3fs
from botocore import exceptions as boto
from botocore.parsers import ResponseParserError

from ddray.errors import MissingBucketError, StorageError
from ddray.storage.paths import S3_PREFIX, without_credentials

log = logging.getLogger(__name__)
# As botocore does for itself. A logger without a handler prints the traceback of every failed renewal.
logging.getLogger("aiobotocore").addHandler(logging.NullHandler())

PATIENCE_S = 30
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 2.0
CREDENTIALS_ADVICE = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role, on every machine."
RENEWAL_ADVICE = "Renew them on every machine, such as with `aws sso login`; the same command resumes."

_NO_ANSWER = (
    *(ConnectionError, TimeoutError, aiohttp.ClientError, ResponseParserError),
    *(boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError),
)
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict")
_FULL_STATUS = 507
_REFUSED_STATUSES = (400, 401, 403)
_EXPIRED_CREDENTIALS = ("ExpiredToken", "TokenRefreshRequired")
_WRONG_CREDENTIALS = (
    *("InvalidAccessKeyId", "SignatureDoesNotMatch", "RequestTimeTooSkewed"),
    *("InvalidToken", "InvalidTokenId"),
)
_NOT_RENEWED = (
    *(boto.SSOError, boto.TokenRetrievalError, boto.LoginError),
    *(boto.CredentialRetrievalError, boto.RefreshWithMFAUnsupportedError),
)
_RENEWING_OPERATIONS = ("AssumeRole", "AssumeRoleWithWebIdentity", "GetRoleCredentials", "CreateOAuth2Token")


class RefusedError(PermissionError):
    """S3 refused to read, and did not say whether the object or the credentials are at fault."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def bucket_of(path: str) -> str:
    return path.removeprefix(S3_PREFIX).partition("/")[0]


def request[Answer](path: str, send: Callable[[], Answer], writes: bool = False) -> Answer:
    pause_s, deadline = FIRST_PAUSE_S, None
    while True:
        try:
            return send()
        except Exception as error:  # The S3 client's errors share no base.
            if not _may_pass(error):
                if isinstance(explained := _explained(error, path, writes), StorageError):
                    s3fs.S3FileSystem.clear_instance_cache()  # The next call may come with renewed credentials.
                raise explained from None
            deadline = deadline or time.monotonic() + PATIENCE_S
            if time.monotonic() > deadline:
                raise StorageError(
                    f"S3 did not answer for {PATIENCE_S} s about {path}: {_said(error)}. "
                    "Check the network and AWS_ENDPOINT_URL; the same command resumes."
                ) from None
            if pause_s < LONGEST_PAUSE_S <= 2 * pause_s:
                log.warning("S3 does not answer about %s. Trying for up to %d s.", path, PATIENCE_S)
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


def _may_pass(error: Exception) -> bool:
    status, code = _response(error)
    return status in _BUSY_STATUSES or code in _PASSING_CODES or (not status and isinstance(error, _NO_ANSWER))


def _explained(error: Exception, path: str, writes: bool) -> OSError:
    status, code = _response(error)
    bucket = bucket_of(path)
    if _is_from_renewal(error, writes):
        return StorageError(f"The credentials for {path} cannot be had or renewed: {_said(error)}. {RENEWAL_ADVICE}")
    if code in _EXPIRED_CREDENTIALS:
        return StorageError(f"The credentials for {path} have expired ({code}). {RENEWAL_ADVICE}")
    if code == "NoSuchBucket" or (isinstance(error, FileNotFoundError) and path == S3_PREFIX + bucket):
        return MissingBucketError(f'There is no bucket "{bucket}" for {path}. Create it, or check AWS_ENDPOINT_URL.')
    if code in _WRONG_CREDENTIALS:  # The server's own words may quote the key.
        return StorageError(f"S3 refused the credentials for {path} ({code}). {CREDENTIALS_ADVICE}")
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        return StorageError(f"No credentials were found for {path}. {CREDENTIALS_ADVICE}")
    if writes and code == "PreconditionFailed":
        return FileExistsError(f"{path} is there already")
    if status == _FULL_STATUS:
        return StorageError.full(path)
    if writes or not isinstance(error, OSError):
        return StorageError(f"Cannot {'write' if writes else 'read'} {path}: {_said(error)}.")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(f"{path} does not exist")
    if status in _REFUSED_STATUSES:
        return RefusedError(f"Cannot read {path}: {_said(error)}.", code or str(status))
    return OSError(f"Cannot read {path}: {_said(error)}.")


def _is_from_renewal(error: Exception, writes: bool) -> bool:
    """The client fetches credentials in the middle of a request, and s3fs passes their errors off as the object's."""
    if cause := _client_error(error):
        return cause.operation_name in _RENEWING_OPERATIONS
    # The only files of this machine that a read touches are a token file and a credential_process.
    return isinstance(error, _NOT_RENEWED) or (not writes and isinstance(error, OSError) and bool(error.filename))


def _client_error(error: Exception) -> boto.ClientError | None:
    """Return the server's answer, which s3fs keeps in the cause of its own error."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, boto.ClientError):
        cause = cause.__cause__
    return cause


def _response(error: Exception) -> tuple[int | None, str | None]:
    """Return the HTTP status and S3's error code."""
    response = getattr(_client_error(error), "response", {})
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode"), response.get("Error", {}).get("Code")


def _said(error: Exception) -> str:
    return without_credentials(" ".join(str(error).split()) or type(error).__name__).rstrip(".")
