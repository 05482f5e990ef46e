"""Doing the work of many coroutines in one go."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, Self, TypeVar

from pagetrail.errors import BadRequest, Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")


class Coalescer(Generic[Item, Result]):
    """One batch is worked on at a time, and what comes meanwhile makes the next. So a lone caller does not wait."""

    def __init__(self, work: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._work = work
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._running: asyncio.Task[None] | None = None

    @classmethod
    def in_thread(cls, work: Callable[[list[Item]], Sequence[Result]]) -> Self:
        return cls(lambda items: asyncio.to_thread(work, items))

    @classmethod
    def in_loop(cls, work: Callable[[list[Item]], Sequence[Result]]) -> Self:
        """For work that is shorter than the way to a thread and back. Nothing else runs meanwhile."""

        async def at_once(items: list[Item]) -> Sequence[Result]:
            return work(items)

        return cls(at_once)

    def submit(self, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if not self._running or self._running.done():
            self._running = asyncio.create_task(self._run())
        return future

    async def _run(self) -> None:
        while self._waiting:
            await asyncio.sleep(0)  # Callers that are all but here join this batch.
            batch, self._waiting = [each for each in self._waiting if not each[1].done()], []
            await self._settle(batch)

    async def _settle(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._work([item for item, _ in batch]) if batch else []
        except Exception as error:
            if isinstance(error, BadRequest) and len(batch) > 1:  # One caller's mistake is not the others'.
                await self._settle(batch[: len(batch) // 2])
                return await self._settle(batch[len(batch) // 2 :])
            # Those who came meanwhile would only wait as long again for the same answer.
            for _, future in batch + (self._waiting if isinstance(error, Unavailable) else []):
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results):
                if not future.done():
                    future.set_result(result)
