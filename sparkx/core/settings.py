"""The operator's settings, read once from `SPARKX_*` environment variables."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sparkx.core.errors import InvalidInput
from sparkx.core.neo4j_address import Neo4jAddress
from sparkx.core.text import Text

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
SHORTEST_SECRET_KEY = 32


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SPARKX_", env_ignore_empty=True, frozen=True, extra="forbid")

    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("sparkx", appauthor=False),
        description="The data folder. Default: the user's data folder.",
    )
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8189, ge=1, le=65535, description="The port to listen on.")
    public_url: str | None = Field(None, description="The address people use, when a proxy stands in front.")
    admin_password: SecretStr | None = Field(
        None, description="The first password of `admin`. Default: a random one, printed once."
    )
    secret_key: SecretStr | None = Field(
        None, description="The key that encrypts stored secrets, for machines to share. Default: `secret.key`."
    )
    database_url: SecretStr | None = Field(
        None, description="A PostgreSQL with pgvector 0.8 or later, in place of the embedded one."
    )
    redis_url: SecretStr | None = Field(
        None, description="A Redis or Valkey through which several processes tell each other what has happened."
    )
    s3_url: SecretStr | None = Field(
        None, description="A bucket for the original files, as `s3://BUCKET` or `https://KEY:SECRET@HOST/BUCKET`."
    )
    neo4j_url: SecretStr | None = Field(
        None, description="A Neo4j 5.26 to walk the graph in, as `neo4j://USER:PASSWORD@HOST:7687/DATABASE`."
    )
    neo4j_password: SecretStr | None = Field(None, description="Neo4j's password, in place of one in the URL.")
    neo4j_seconds: float = Field(2, gt=0, description="How long a question waits for Neo4j before PostgreSQL answers.")
    max_answers: int = Field(100, ge=1, description="The most questions that one process answers at once.")
    max_waiting: int = Field(
        200, ge=0, description="The most questions that wait their turn before others are refused."
    )
    drain_seconds: float = Field(20, ge=0, description="How long answers may go on after SIGTERM.")
    llm_base_url: str | None = Field(None, description="An OpenAI-compatible server for the chat model.")
    llm_model: str | None = Field(None, description="The chat model's id on that server.")
    llm_api_key: SecretStr | None = Field(None, description="That server's key, if it needs one.")
    embedder: str = Field(
        DEFAULT_EMBEDDER,
        description="The local embedding model: a Hugging Face name, a folder, or `none` for keyword search alone.",
    )
    model_cache: Path = Field(
        default_factory=lambda: platformdirs.user_cache_path("sparkx", appauthor=False) / "models",
        description="Where converted local models are kept. Default: the user's cache folder.",
    )
    threads: int = Field(
        default_factory=_usable_cores, ge=1, description="Threads for local models. Default: the cores, up to 8."
    )
    max_file_mb: int = Field(200, ge=1, description="The largest file accepted, in MB.")
    max_pages: int = Field(2000, ge=1, description="The most pages or slides in one file.")
    max_rows: int = Field(1_000_000, ge=1, description="The most rows of data in one spreadsheet or CSV file.")
    max_unpacked_mb: int = Field(2000, ge=1, description="The most that a zip or Office file may unpack to, in MB.")
    parse_seconds: int = Field(120, ge=1, description="How long a parser may go without progress before it is ended.")
    parse_memory_mb: int = Field(3000, ge=50, description="The most memory that a parser may use, in MB.")
    workspace_mb: int = Field(500, ge=1, description="The most that one project's files may add up to, in MB.")
    workspace_files: int = Field(2000, ge=1, description="The most files in one project.")
    sandboxes: int = Field(2, ge=1, description="The most sandboxes that one SparkX process runs at once.")
    sandbox_seconds: int = Field(60, ge=1, description="How long a program may run in the sandbox.")
    sandbox_memory_mb: int = Field(1024, ge=32, description="The most memory for a sandbox's processes in all, in MB.")
    sandbox_processes: int = Field(64, ge=4, description="The most processes and threads in one sandbox.")
    sandbox_disk_mb: int = Field(200, ge=1, description="The most that a run may add to each writable folder, in MB.")
    sandbox_output_kb: int = Field(1024, ge=1, description="The most that a program in the sandbox may print, in KB.")
    allowed_hosts: str | None = Field(
        None, description="Private hosts, addresses or networks that documents may be fetched from, between commas."
    )
    mineru_url: str | None = Field(None, description="A MinerU server, or `https://mineru.net` for its cloud.")
    mineru_api_key: SecretStr | None = Field(None, description="MinerU's token, if it needs one.")
    log_format: Literal["text", "json"] = Field("text", description="How a server logs: `text` or `json`.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "warning", description="The least that a server logs: `debug`, `info` (each turn), `warning` or `error`."
    )
    metrics_port: int | None = Field(None, ge=1, le=65535, description="A port for the metrics of `sparkx worker`.")
    otlp_url: str | None = Field(None, description="An OpenTelemetry collector to send traces to, over OTLP/HTTP.")

    @property
    def address(self) -> str:
        """Where people open SparkX."""
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def max_file_bytes(self) -> int:
        return self.max_file_mb * 1024 * 1024

    @property
    def neo4j(self) -> Neo4jAddress | None:
        if self.neo4j_url is None:
            return None
        address = Neo4jAddress.read(self.neo4j_url.get_secret_value())
        return replace(address, password=self.neo4j_password.get_secret_value()) if self.neo4j_password else address

    @field_validator("neo4j_url")
    @classmethod
    def _neo4j_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            Neo4jAddress.read(url.get_secret_value())
        return url

    @field_validator("secret_key")
    @classmethod
    def _long_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and len(key.get_secret_value().strip()) < SHORTEST_SECRET_KEY:
            raise ValueError(f"it needs {SHORTEST_SECRET_KEY} characters or more, as from `openssl rand -hex 32`")
        return key

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _any_case(cls, word: str) -> str:
        return word.lower()

    @field_validator("home", "model_cache")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("public_url", "llm_base_url", "mineru_url", "otlp_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        return url and url.rstrip("/")

    @model_validator(mode="after")
    def _whole_chat_model(self) -> Self:
        if bool(self.llm_base_url) != bool(self.llm_model):
            raise ValueError("set both SPARKX_LLM_BASE_URL and SPARKX_LLM_MODEL, or neither")
        return self


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        name = f"SPARKX_{fault['loc'][0]}".upper() if fault["loc"] else "SPARKX_*"
        raise InvalidInput(Text(f"Fix the setting {name}: {reason}.", f"请修正设置 {name}：{reason}。")) from None
