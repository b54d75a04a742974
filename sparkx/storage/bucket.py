"""A bucket of S3, or of a server that speaks its protocol. Every method blocks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qs, unquote, urlsplit

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.text import Text

_FORMS = "s3://BUCKET/PREFIX, https://KEY:SECRET@HOST/BUCKET/PREFIX"
_BAD_URL = Text(
    f"SPARKX_S3_URL is not valid. Write it as one of {_FORMS}, with any @, / or % in the secret as %40, %2F or %25.",
    f"SPARKX_S3_URL 无效。请写成 {_FORMS} 之一，密钥中的 @、/、% 须分别写作 %40、%2F、%25。",
)
_REFUSED = ("403", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "NoCredentialsError")
_FULL = ("XMinioStorageFull", "QuotaExceeded", "507")


class Bucket:
    """Without a key in the URL, boto3 finds one in its usual places, such as the machine's role."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            host, _ = parts.netloc.rpartition("@")[2], parts.port
        except ValueError:
            raise InvalidInput(_BAD_URL) from None
        self.name, _, prefix = f"{host * (parts.scheme == 's3')}{parts.path}".strip("/").partition("/")
        if parts.scheme not in ("s3", "http", "https") or not (host and self.name) or "@" in parts.path:
            raise InvalidInput(_BAD_URL)
        self._prefix = f"{prefix}/" if prefix else ""
        self._options = {
            "endpoint_url": None if parts.scheme == "s3" else f"{parts.scheme}://{host}",
            "aws_access_key_id": parts.username and unquote(parts.username),
            "aws_secret_access_key": parts.password and unquote(parts.password),
            "region_name": next(iter(parse_qs(parts.query).get("region", ())), None),
        }
        self._connecting = threading.Lock()
        self._connected: Any = None

    def check(self) -> None:
        """Raises `Unavailable`. A bucket that does not exist is made, if the key may."""
        with self._client() as client:
            try:
                client.list_objects_v2(Bucket=self.name, Prefix=self._prefix, MaxKeys=1)
            except client.exceptions.NoSuchBucket:
                self._create(client)

    def upload(self, name: str, file: Path) -> None:
        with self._client() as client:
            try:
                self._put(client, name, file)
            except client.exceptions.NoSuchBucket:
                self._create(client)
                self._put(client, name, file)

    def download(self, name: str, into: BinaryIO) -> bool:
        """False if there is none of that name."""
        with self._client() as client:
            try:
                body = client.get_object(Bucket=self.name, Key=self._prefix + name)["Body"]
            except client.exceptions.NoSuchKey:
                return False
            into.writelines(body.iter_chunks(1 << 20))
        return True

    def delete(self, name: str) -> None:
        with self._client() as client:
            client.delete_object(Bucket=self.name, Key=self._prefix + name)

    def listed(self) -> Iterator[tuple[str, int]]:
        """Names and sizes."""
        self.check()
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=self.name, Prefix=self._prefix, Delimiter="/"
            )
            for page in pages:
                yield from ((each["Key"].removeprefix(self._prefix), each["Size"]) for each in page.get("Contents", ()))

    def _put(self, client: Any, name: str, file: Path) -> None:
        with file.open("rb") as content:
            client.put_object(Bucket=self.name, Key=self._prefix + name, Body=content)

    def _create(self, client: Any) -> None:
        region = client.meta.region_name
        placed = (
            {}
            if region in ("us-east-1", "aws-global")
            else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        )
        with suppress(client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=self.name, **placed)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with self._connecting:
                if self._connected is None:
                    # Servers other than Amazon's refuse its newer checksums.
                    config = Config(
                        connect_timeout=5,
                        read_timeout=30,
                        retries={"mode": "standard", "total_max_attempts": 3},
                        request_checksum_calculation="when_required",
                        max_pool_connections=32,
                    )
                    self._connected = boto3.Session().client("s3", config=config, **self._options)
            yield self._connected
        except (BotoCoreError, ClientError) as error:
            code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
            raise Unavailable(self._explained(code or type(error).__name__)) from error

    def _explained(self, code: str) -> Text:
        fix = Text("Check that it is running and SPARKX_S3_URL is right.", "请确认它正在运行，且 SPARKX_S3_URL 正确。")
        if code in _REFUSED:
            fix = Text("Correct the key in SPARKX_S3_URL, or its rights.", "请更正 SPARKX_S3_URL 中的密钥或其权限。")
        elif code in _FULL:
            fix = Text("It is full. Make room in it.", "存储已满，请释放空间。")
        return Text(
            f"The file store's bucket “{self.name}” cannot be used ({code}). {fix.en}",
            f"无法使用文件存储的存储桶“{self.name}”（{code}）。{fix.zh}",
        )
