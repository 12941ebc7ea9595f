"""Running generators in threads, a bounded distance ahead of their reader."""

import queue
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
_POLL_S = 0.1  # a wait without a timeout is deaf to Ctrl-C on Windows


@dataclass(frozen=True)
class _Ended:
    error: BaseException | None


def ahead(*sources: Generator[T, None, None], depth: int = 2) -> Generator[T, None, None]:
    """The items of `sources` as they arrive, each source running in a thread of its own.

    A source's exception is raised here. Closing the result stops and closes every source.
    """
    items: queue.Queue[T | _Ended] = queue.Queue(depth)
    stopping = threading.Event()

    def offer(item: T | _Ended) -> bool:
        while not stopping.is_set():
            with suppress(queue.Full):
                items.put(item, timeout=_POLL_S)
                return True
        return False

    def drain(source: Generator[T, None, None]) -> None:
        try:
            with closing(source):
                all(map(offer, source))
        except BaseException as error:
            offer(_Ended(error))
        else:
            offer(_Ended(None))

    threads = [threading.Thread(target=drain, args=(source,), daemon=True) for source in sources]
    for thread in threads:
        thread.start()
    try:
        running = len(threads)
        while running:
            try:
                item = items.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if not isinstance(item, _Ended):
                yield item
            elif item.error:
                raise item.error
            else:
                running -= 1
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
