"""Handling signals for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def handling(signals: Iterable[int], handle: Callable[[], object]) -> Iterator[None]:
    """Call `handle` on any of `signals`. Python allows that only in the main thread."""
    if threading.current_thread() is not threading.main_thread():
        signals = ()
    previous = {number: signal.signal(number, lambda *_: handle()) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
