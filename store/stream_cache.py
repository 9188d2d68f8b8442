"""Long streams, kept between commits so that only their new events are read."""

import threading
from dataclasses import dataclass, field

from ..domain.streams import StreamState
from .mapper import Entry

LONG_STREAM, _MOST_STREAMS = 16, 256


@dataclass(slots=True)
class LoadedStream:
    state: StreamState = field(default_factory=StreamState)
    last: Entry | None = None  # the log must still hold this, or it has gone back since, as after a failover


class StreamCache:
    def __init__(self) -> None:
        self._streams: dict[str, LoadedStream] = {}
        self._lock = threading.Lock()

    def take(self, stream_id: str) -> LoadedStream:
        """It leaves the cache, so that it is forgotten if the commit that changes it fails."""
        with self._lock:
            return self._streams.pop(stream_id, None) or LoadedStream()

    def keep(self, streams: dict[str, LoadedStream]) -> None:
        with self._lock:
            self._streams |= {name: stream for name, stream in streams.items() if stream.state.length >= LONG_STREAM}
            while len(self._streams) > _MOST_STREAMS:
                del self._streams[next(iter(self._streams))]
