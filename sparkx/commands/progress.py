"""Following documents until they are indexed."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from sparkx.commands.call import Call
from sparkx.commands.events import Progress
from sparkx.commands.stand_in import NO_WORKER, StandIn
from sparkx.commands.states import LABELS
from sparkx.core.text import Text, joined
from sparkx.knowledge import documents
from sparkx.knowledge.documents import IN_PROGRESS, Document

# Reading is quick beside embedding, so it stands for a small share of a document's progress.
_READING_SHARE = 0.1
_PACE_SECONDS = 30
_SHORTEST_STALL_SECONDS = 3


class Pace:
    """Estimates the time left from the recent rate of progress."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque()

    def seconds_left(self, now: float, done: float, total: float) -> float | None:
        if self._samples and done < self._samples[-1][1]:
            self._samples.clear()
        if not self._samples or done > self._samples[-1][1]:
            self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[1][0] > _PACE_SECONDS:
            self._samples.popleft()
        (began, first), (latest, _) = self._samples[0], self._samples[-1]
        if latest - began < 1:
            return None
        left = (total - done) * (latest - began) / (done - first)
        # A scan among quick files: the estimate has run out with nothing done, so it was wrong.
        return None if now - latest > max(left, _SHORTEST_STALL_SECONDS) else left


async def follow(call: Call, document_ids: Sequence[int]) -> AsyncGenerator[Progress, None]:
    """Until each is ready, failed or deleted. In a shell with no worker running, this process does the work."""
    scope, waiting, pace = await call.scope(), list(document_ids), Pace()
    pause, last = 0.05, None
    async with StandIn(call) as stand_in:
        while unfinished := [d for d in await documents.by_ids(call.db, scope, waiting) if d.status in IN_PROGRESS]:
            waiting = [document.id for document in unfinished]
            has_worker = await stand_in.find_worker()
            progress = _progress(unfinished, len(set(document_ids)), pace) if has_worker else Progress(NO_WORKER)
            if progress != last:
                yield (last := progress)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.3 + len(waiting) ** 0.5 / 15)


def _progress(unfinished: Sequence[Document], total: int, pace: Pace) -> Progress:
    finished, first = total - len(unfinished), unfinished[0]
    if total == 1:
        # Each stage has its own bar and pace: a scan takes far longer to read than to embed, and a text file not.
        done = first.embedded_count / first.chunk_count if first.chunk_count else first.read_share
        text = joined([LABELS[first.status], first.name], ": ", "：")
    else:
        done = finished + sum(map(_share_done, unfinished))
        text = Text(
            f"Indexing: {finished:,} of {total:,} documents done", f"正在索引：已完成 {finished}/{total} 个文档"
        )
    left = pace.seconds_left(time.monotonic(), done, total)
    return Progress(text if left is None else joined([text, _time_left(left)], " · ", " · "), done, total)


def _share_done(document: Document) -> float:
    embedded = document.embedded_count / document.chunk_count if document.chunk_count else 0
    return _READING_SHARE * document.read_share + (1 - _READING_SHARE) * embedded


def _time_left(seconds: float) -> Text:
    if seconds < 90:
        rounded = max(5, 5 * round(seconds / 5))
        return Text(f"about {rounded} s left", f"约剩 {rounded} 秒")
    return Text(f"about {seconds / 60:.0f} min left", f"约剩 {seconds / 60:.0f} 分钟")
