"""Bytes into text, for programs and data files alike."""

from __future__ import annotations

import codecs
import contextlib
import copy
import json

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
"""What `json.detect_encoding` answers for a byte order mark."""


class NotText(Exception):
    def __init__(self, encoding: str, before: str) -> None:
        super().__init__(f"not {encoding.removesuffix('-sig').upper()} text")
        self.before = before
        """What the failing part holds before its first bad byte."""


class Decoder:
    """Decodes a file part by part. A byte order mark outranks a stated encoding; an unknown one is a `LookupError`."""

    def __init__(self, first_bytes: bytes, stated: str | None = None) -> None:
        found = json.detect_encoding(first_bytes)
        self._encoding = found if found in _MARKED else stated or found
        # This refuses codecs that give no text, such as base64.
        "".encode(self._encoding)
        self._codec = codecs.getincrementaldecoder(self._encoding)()

    def decode(self, data: bytes, is_last: bool) -> str:
        state = self._codec.getstate()
        try:
            return self._codec.decode(data, is_last)
        except UnicodeError as error:
            # The error's bytes end where `data` does, but may start elsewhere.
            bad = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else len(data)
            self._codec.setstate(state)
            before = ""
            with contextlib.suppress(UnicodeError):
                before = self._codec.decode(data[:-bad])
            raise NotText(self._encoding, before) from None

    def to_utf8(self, data: bytes, is_last: bool) -> bytes:
        if self._encoding == "utf-8" and data.isascii() and not self._codec.getstate()[0]:
            return data
        return self.decode(data, is_last).encode()

    def fork(self) -> Decoder:
        """Another decoder at this place in the file."""
        other = copy.copy(self)
        other._codec = type(self._codec)()
        other._codec.setstate(self._codec.getstate())
        return other
