"""A semaphore whose size can change."""

import asyncio
from collections import deque
from collections.abc import Callable


class Gate:
    """Lets in as many as `width` says at the time, and at least one, in the order they came."""

    def __init__(self, width: Callable[[], float]) -> None:
        self._width = width
        self._inside = 0
        self._line = deque[asyncio.Future[None]]()

    async def enter(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._line.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It had just been let in.
                self.leave()
            raise

    def leave(self) -> None:
        self._inside -= 1
        self._admit()

    def _admit(self) -> None:
        while self._line and self._inside + 1 <= max(1, self._width()):
            turn = self._line.popleft()
            if not turn.cancelled():
                self._inside += 1
                turn.set_result(None)
