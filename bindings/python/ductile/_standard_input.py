"""What sys.stdin and its buffer have read ahead.

Neither shows that. So they are read empty while the file below them pretends to have ended, and that file gives the
bytes out again. All objects stay the same, and so do the program's references to them.
"""

import codecs
import io
import sys
import threading
from collections.abc import Callable
from typing import Any


class StandardInput:
    def __init__(self, original: Any) -> None:
        self._original = original
        self._returned = b""
        self._is_draining = False
        self._reader: int | None = None  # The thread that has last asked for more.
        self._buffer: Any = getattr(original, "buffer", None)
        if isinstance(self._buffer, io.BufferedReader):
            raw: Any = self._buffer.raw
            self._raw_readinto: Callable[[memoryview], int | None] = raw.readinto
            self._raw_readall: Callable[[], bytes | None] = raw.readall
            raw.readinto, raw.readall = self._readinto, self._readall

    def unread(self) -> int:
        self._returned = self._drain() + self._returned
        return len(self._returned)

    def forget(self) -> None:
        self._drain()
        self._returned = b""

    def _readinto(self, target: memoryview) -> int | None:
        if self._is_draining:
            return 0
        self._reader = threading.get_ident()
        if not self._returned:
            if not (count := self._raw_readinto(target)):
                return count
            self._returned = bytes(target[:count])
        # Whole lines where possible, so that no decoder is left inside a character or a line ending.
        count = self._returned.rfind(b"\n", 0, len(target)) + 1 or min(len(target), len(self._returned))
        target[:count], self._returned = self._returned[:count], self._returned[count:]
        return count

    def _readall(self) -> bytes:
        if self._is_draining:
            return b""
        self._reader = threading.get_ident()
        returned, self._returned = self._returned, b""
        return returned + (self._raw_readall() or b"")

    def _is_free(self) -> bool:
        """A thread that waits for input holds the buffer's lock. It has left nothing in the buffer, though."""
        others = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
        return self._reader not in others if self._reader is not None else not others

    def _drain(self) -> bytes:
        try:
            if not isinstance(self._buffer, io.BufferedReader) or self._buffer.closed or not self._is_free():
                return b""
        except ValueError:  # It is detached.
            return b""
        self._is_draining = True
        try:
            binary = self._buffer.read()
            return self._drain_text() + binary
        finally:
            self._is_draining = False

    def _drain_text(self) -> bytes:
        # The program may have wrapped the buffer anew, for another encoding.
        text = sys.stdin if getattr(sys.stdin, "buffer", None) is self._buffer else self._original
        if not isinstance(text, io.TextIOWrapper) or text.buffer is not self._buffer:
            return b""
        errors, decoded, torn = text.errors or "strict", [], b""
        try:
            while character := text.read(1):
                decoded.append(character)
            text.readline()  # At the end of the file, this lets the program choose an encoding again.
        except UnicodeDecodeError as error:
            # The last block ended inside a character. Only a new decoder forgets its first bytes.
            torn = error.object
            newline = None if text.newlines else "\n"
            io.TextIOWrapper.__init__(text, self._buffer, text.encoding, errors, newline)
        rest = "".join(decoded)
        if text.newlines == "\r\n" and "\r" not in rest:
            rest = rest.replace("\n", "\r\n")
        encoder = codecs.getincrementalencoder(text.encoding)(errors)
        encoder.encode("")  # Gets past a byte order mark.
        return encoder.encode(rest) + torn
