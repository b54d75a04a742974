"""The checks that need no database."""

import asyncio
import shutil

from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.monitoring.doctor.findings import ANSWERS, NOT_SET_UP, Finding, Verdict, tried
from sparkx.storage.blobs import Blobs
from sparkx.tools.sandbox.runner import Sandbox

_FULL_BYTES, _LOW_BYTES = 100 << 20, 1 << 30
_REDIS_SECONDS = 3


async def examine(settings: Settings) -> list[Finding]:
    return list(
        await asyncio.gather(
            tried("disk", asyncio.to_thread(_disk, settings)),
            tried("redis", _redis(settings)),
            tried("s3", asyncio.to_thread(_s3, settings)),
            tried("mineru", _mineru(settings)),
            tried("sandbox", _sandbox(settings)),
            tried("libreoffice", asyncio.to_thread(_libreoffice)),
        )
    )


def _disk(settings: Settings) -> Verdict:
    home = settings.home
    free = shutil.disk_usage(next(each for each in (home, *home.parents) if each.exists())).free
    if free >= _LOW_BYTES:
        return "ok", Text(f"{free / 2**30:,.1f} GB free", f"剩余 {free / 2**30:,.1f} GB")
    return "broken" if free < _FULL_BYTES else "warning", Text(
        f"Only {free >> 20} MB are free for {home}. Free some space, or enlarge the disk.",
        f"{home} 所在磁盘仅剩 {free >> 20} MB。请释放空间或扩容。",
    )


async def _redis(settings: Settings) -> Verdict:
    if settings.redis_url is None:
        return NOT_SET_UP
    from redis import RedisError
    from redis.asyncio import Redis

    try:
        async with asyncio.timeout(_REDIS_SECONDS), Redis.from_url(settings.redis_url.get_secret_value()) as redis:
            await redis.ping()
    except (RedisError, OSError, ValueError) as error:
        # The error's own words may quote the URL.
        kind = type(error).__name__
        return "broken", Text(
            f"It cannot be used ({kind}). Start it, or correct the address and password in SPARKX_REDIS_URL.",
            f"无法使用（{kind}）。请启动它，或修正 SPARKX_REDIS_URL 中的地址和密码。",
        )
    return ANSWERS


def _s3(settings: Settings) -> Verdict:
    if (bucket := Blobs.of(settings).bucket) is None:
        return NOT_SET_UP
    bucket.check()
    return ANSWERS


async def _mineru(settings: Settings) -> Verdict:
    if settings.mineru_url is None:
        return NOT_SET_UP
    from sparkx.ingest import mineru

    if await mineru.was_reached(settings):
        return ANSWERS
    return "ok", Text("Set up. Only reading a file tries its cloud.", "已配置。云服务只有在解析文件时才能验证。")


async def _sandbox(settings: Settings) -> Verdict:
    problem = await Sandbox(settings).problem()
    return ("off", problem) if problem else ("ok", Text("Runs code", "可运行代码"))


def _libreoffice() -> Verdict:
    from sparkx.ingest.parsers.office import installed_program

    if program := installed_program():
        return "ok", program
    return "off", Text(
        "Install it to read .doc, .ppt, RTF and OpenDocument files.",
        "安装后可读取 .doc、.ppt、RTF 和 OpenDocument 文件。",
    )
