"""Offers, reservations and the events that tell of them. Any thread may make these calls."""

import ctypes
import enum
import time
from dataclasses import dataclass

from . import _abi
from ._library import call, int32, int64


class EventKind(enum.Enum):
    OFFER = 1
    OFFER_WITHDRAWN = 2
    GRANTED = 3
    REFUSED = 4
    RECLAIM = 5
    NODE_ADDED = 6
    NODE_REMOVED = 7
    RESERVED = 8
    RESERVATION_FAILED = 9


@dataclass(frozen=True)
class Event:
    kind: EventKind
    id: int
    slots: int
    seconds: float
    text: str


class Bidder:
    """The base of Job."""

    def listen(self) -> None:
        """From now on the group's rank 0 gets events, and the group no longer bids automatically."""
        call("listen")

    @property
    def event_fd(self) -> int:
        """Readable while an event waits: for select or asyncio. Do not read or close it."""
        return call("event_fd")

    def next_event(self, timeout: float = 0) -> Event | None:
        """Waits for `timeout` seconds, which may be math.inf. Other threads run meanwhile."""
        event = _abi.Event()
        deadline = time.monotonic() + timeout
        while call("next_event", event, ctypes.c_double(timeout)):
            if any(event.kind == kind.value for kind in EventKind):  # A later libductile may have further kinds.
                text = event.text.decode(errors="replace")
                return Event(EventKind(event.kind), event.id, event.slots, event.seconds, text)
            timeout = max(deadline - time.monotonic(), 0)
        return None

    def bid(self, offer: int, slots: int, gain: float = 1) -> None:
        """`gain` is the expected speed-up. GRANTED or REFUSED follows."""
        call("bid", int64(offer), int32(slots), ctypes.c_double(gain))

    def decline(self, offer: int) -> None:
        call("decline", int64(offer))

    def reserve(self, slots: int) -> int:
        """Asks that slots be held for later spawns. RESERVED or RESERVATION_FAILED follows, with the returned id."""
        return call("reserve", int32(slots))

    def unreserve(self, reservation: int) -> None:
        call("unreserve", int32(reservation))
