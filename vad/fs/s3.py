"""Objects in S3 or a compatible server, reached with the usual AWS settings."""

import os
import re
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import boto3
import botocore.session
import s3fs
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from fsspec.asyn import sync_wrapper  # type: ignore[import-untyped]

from vad.errors import InputError, StorageError, first_line
from vad.fs.base import FileInfo, Unlisted, with_retries
from vad.fs.local import LocalStorage

CACHED_BLOCKS = 6
READ_AHEAD_FROM_BYTES = 2**19  # Smaller blocks are for probes, which would waste a read-ahead.
OWN_SETTINGS = {
    "ENDPOINT_URL": "endpoint_url",
    "REGION": "region_name",
    "ACCESS_KEY_ID": "aws_access_key_id",
    "SECRET_ACCESS_KEY": "aws_secret_access_key",
    "SESSION_TOKEN": "aws_session_token",
}
EXPIRED = "the session token has expired; renew the credentials, and run it again"
# These refuse every request of this machine, so they say nothing about the file.
MACHINE_REFUSALS = {
    "ExpiredToken": EXPIRED,
    "TokenRefreshRequired": EXPIRED,
    "RequestTimeTooSkewed": f"the clock of {socket.gethostname()} is too far from the server's; "
    "set it, and run it again",
}
REFUSALS = MACHINE_REFUSALS | {
    "NoSuchBucket": "no such bucket",
    "InvalidAccessKeyId": "the access key is not known; check AWS_ACCESS_KEY_ID or AWS_PROFILE",
    "SignatureDoesNotMatch": "the secret key is wrong; check AWS_SECRET_ACCESS_KEY",
    "AccessDenied": "access denied; these credentials may not list it",
}


def bucket_of(uri: str) -> str:
    return uri.removeprefix("s3://").partition("/")[0]


@dataclass(frozen=True)
class BucketSettings:
    profile: str | None
    client_arguments: dict[str, str]
    is_anonymous: bool
    requester_pays: bool


def _own_settings(bucket: str) -> BucketSettings:
    """A bucket's own settings, from variables such as VAD_S3_MY_BUCKET_ENDPOINT_URL."""
    prefix = f"VAD_S3_{re.sub(r'[^A-Z0-9]', '_', bucket.upper())}_"
    given = {
        name: value for key, name in OWN_SETTINGS.items() if (value := os.getenv(prefix + key))
    }
    if profile := os.getenv(f"{prefix}PROFILE") or None:
        # AWS_ENDPOINT_URL would otherwise win over the profile's own.
        given = _endpoint_of(profile) | given
    return BucketSettings(
        profile, given, _is_on(f"{prefix}ANONYMOUS"), _is_on(f"{prefix}REQUESTER_PAYS")
    )


def _is_on(variable: str) -> bool:
    value = os.getenv(variable) or "false"
    if value.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{variable}={value}: give true or false")
    return value.lower() in ("true", "1")


@cache
def _endpoint_of(profile: str) -> dict[str, str]:
    endpoint = botocore.session.Session(profile=profile).get_scoped_config().get("endpoint_url")
    return {"endpoint_url": endpoint} if endpoint else {}


class _FileSystem(s3fs.S3FileSystem):
    """An s3fs client that retries a failed search for credentials, and explains refusals."""

    async def _call_s3(self, method: str, *defaults: Any, **request: Any) -> Any:
        try:
            return await self._call_once(method, *defaults, **request)
        except NoCredentialsError:
            if not await self.session.get_credentials():
                raise
            # A client keeps for life what its first look-up found, even if that was nothing.
            await self.set_session(refresh=True)
            return await self._call_once(method, *defaults, **request)

    call_s3 = sync_wrapper(_call_s3)

    async def _call_once(self, method: str, *defaults: Any, **request: Any) -> Any:
        try:
            return await super()._call_s3(method, *defaults, **request)
        except OSError as error:
            if not isinstance(error.__cause__, ClientError):
                raise
            code = error.__cause__.response["Error"].get("Code")
            if code in MACHINE_REFUSALS:
                self.clear_instance_cache()  # So that the next client reads renewed credentials.
                uri = f"s3://{request['Bucket']}/{request.get('Key', '')}".rstrip("/")
                raise StorageError(f"{uri}: {MACHINE_REFUSALS[code]}") from error
            if method != "head_object" or code not in ("400", "403"):
                raise
        # The response to a HEAD has no body to give the reason in, so ask again with a GET.
        first_byte = await self._call_once("get_object", *defaults, **request, Range="bytes=0-0")
        first_byte["Body"].close()
        return await super()._call_s3(method, *defaults, **request)


def filesystem(uri: str) -> s3fs.S3FileSystem:
    """The client for a bucket, which DuckDB and Ray Train use too."""
    own = _own_settings(bucket_of(uri))
    return _FileSystem(
        profile=own.profile,
        client_kwargs=own.client_arguments,
        anon=own.is_anonymous,
        requester_pays=own.requester_pays,
        use_listings_cache=False,  # A cached listing would hide what other workers have written.
        max_concurrency=1,  # With more, each whole read starts with a HEAD for the size.
    )


def _list_one(bucket: str, prefix: str) -> None:
    """List one object with the bucket's settings, with short timeouts and only one retry."""
    own = _own_settings(bucket)
    config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 2})
    if own.is_anonymous:
        config = config.merge(Config(signature_version=UNSIGNED))
    session = botocore.session.Session(profile=own.profile)
    attempts = "metadata_service_num_attempts"  # For an instance's credentials; by default, one.
    session.set_config_variable(attempts, max(2, session.get_config_variable(attempts)))
    client = boto3.Session(botocore_session=session).client(
        "s3", config=config, **own.client_arguments
    )
    payer = {"RequestPayer": "requester"} if own.requester_pays else {}
    client.list_objects_v2(Bucket=bucket, Prefix=prefix and f"{prefix}/", MaxKeys=1, **payer)


class S3Storage:
    def __init__(self, uri: str) -> None:
        self._uri = uri

    @cached_property
    def _fs(self) -> s3fs.S3FileSystem:
        return filesystem(self._uri)

    def resolve(self, location: str) -> str:
        """Return the canonical URI, after one quick request that checks the settings.

        A wrong setting then fails at once, and not after all the retries.
        """
        uri = location.rstrip("/")
        bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        if re.match(r"s3://[^/]*[:@]", uri):  # The message omits it, as it may hold a secret.
            raise InputError(
                "an s3:// address starts with a bucket; keys come from the environment"
            )
        try:
            _list_one(bucket, prefix)
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                return uri  # A busy server is no mistake of the user's: the retries wait for it.
            cause = REFUSALS.get(error.response["Error"]["Code"], first_line(error))
            raise InputError(f"{location}: {cause}") from error
        # botocore raises RuntimeError for credentials that state an expiry which has passed.
        except (BotoCoreError, RuntimeError, ValueError) as error:
            raise InputError(f"{location}: {first_line(error)}") from error
        return uri

    def walk(
        self, folder: str, enter: Callable[[str], bool], by_folder: bool
    ) -> Iterator[FileInfo | Unlisted]:
        bucket, may_enter = bucket_of(folder), cache(enter)
        for page in self._pages(folder, **({"Delimiter": "/"} if by_folder else {})):
            for entry in page.get("Contents", []):
                uri = f"s3://{bucket}/{entry['Key']}"
                steps = uri[len(folder) + 1 :].split("/")
                parents = list(accumulate([folder, *steps[:-1]], "{}/{}".format))[1:]
                if steps[-1] and all(map(may_enter, parents)):
                    modified = entry["LastModified"].timestamp()
                    yield FileInfo(uri, entry["Size"], entry["ETag"].strip('"'), modified)
            for entry in page.get("CommonPrefixes", []):
                if enter(subfolder := f"s3://{bucket}/{entry['Prefix'][:-1]}"):
                    yield from self.walk(subfolder, enter, by_folder)

    def children(self, folder: str) -> list[str]:
        names = set()
        for page in self._pages(folder, Delimiter="/"):
            names |= {entry["Key"] for entry in page.get("Contents", [])}
            names |= {entry["Prefix"][:-1] for entry in page.get("CommonPrefixes", [])}
        return sorted({name.rpartition("/")[2] for name in names} - {""})

    def _pages(self, folder: str, **request: str) -> Iterator[dict[str, Any]]:
        bucket, _, prefix = folder.removeprefix("s3://").partition("/")
        request |= {"Bucket": bucket, "Prefix": prefix and f"{prefix}/"}
        while True:
            page = with_retries(folder, partial(self._fs.call_s3, "list_objects_v2", **request))
            yield page
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def stat(self, uri: str) -> FileInfo | None:
        if "/" not in uri.removeprefix("s3://"):
            return None
        try:
            info = with_retries(uri, lambda: self._fs.info(uri))
        except FileNotFoundError:
            return None
        # Some servers answer for a folder as if it were an empty object.
        if info["type"] != "file" or info.get("ContentType") == "httpd/unix-directory":
            return None
        return FileInfo(uri, info["size"], info.get("ETag", "").strip('"'))

    def open(self, uri: str, block_bytes: int) -> BinaryIO:
        return self._fs.open(
            uri,
            block_size=block_bytes,
            cache_type="background" if block_bytes >= READ_AHEAD_FROM_BYTES else "blockcache",
            cache_options={"maxblocks": CACHED_BLOCKS},
        )

    def read(self, uri: str) -> bytes:
        return with_retries(uri, lambda: self._fs.cat_file(uri))

    def write(self, uri: str, data: bytes, scratch: str) -> None:
        with_retries(uri, lambda: self._fs.pipe_file(uri, data))

    def take_over(self, file: Path, uri: str) -> None:
        with_retries(uri, lambda: self._fs.put_file(str(file), uri))
        LocalStorage().delete(str(file))

    def delete(self, uri: str) -> None:
        with_retries(uri, lambda: self._fs.rm_file(uri))

    def keeps_deleted(self, uri: str) -> bool | None:
        ask = partial(self._fs.call_s3, "get_bucket_versioning", Bucket=bucket_of(uri))
        try:
            # A bucket whose versioning is suspended still keeps the versions made before.
            return with_retries(uri, ask).get("Status") in ("Enabled", "Suspended")
        except StorageError:  # It is not allowed, or the server has no such request.
            return None
