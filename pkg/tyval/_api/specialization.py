"""What specialising a program gives, and the request that gave it."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from tyval._base.errors import Error, UnsupportedError, VerificationError
from tyval._base.public import public
from tyval._engine.ieee import in_ieee

if TYPE_CHECKING:
    from tyval._api.program import Program
    from tyval._engine.specialize.budget import Usage

_HASHES = "policy_hash", "request_hash", "residual_hash"
_CAUSES = {
    "policy_hash": "; it may have been made by a release with another specializer",
    "request_hash": "; the program, a constant of its payload or a static value is not what it was",
}


@public
@dataclasses.dataclass(frozen=True)
class Specialization:
    """What `Program.specialize` gives. The hashes are SHA-256, in hex."""

    program: Program
    """The residual: an ordinary program over the inputs that were not fixed."""
    usage: Usage
    """How much of each field of the `Budget` it took."""
    policy_hash: str
    """Identifies the specializer: its revision, its policy and its fixed limits."""
    request_hash: str
    """Identifies what was asked: the policy, the budget, the program and the fixed values."""
    residual_hash: str
    """Identifies the residual."""
    _request: dataclasses.InitVar[Request | dict[str, Any] | None] = dataclasses.field(default=None, kw_only=True)
    """As it was stored, if this comes from a pickle. Loading one compiles only the residual."""

    def __post_init__(self, _request: Request | dict[str, Any] | None) -> None:
        """It is no field, so that `replace` keeps it and `astuple` leaves it out."""
        vars(self)["_request"] = _request

    @in_ieee
    def verify(self) -> None:
        """Specialise again, and raise a `VerificationError` unless the hashes, the usage and the residual are these.

        It is an `UnsupportedError` if this comes from a pickle that could not hold the request.
        """
        if (kept := vars(self).get("_request")) is None:
            raise UnsupportedError(
                "this specialization cannot be verified, since its pickle lacks the request: an earlier release "
                "stored it, or a static value does not pickle; specialise the program again"
            )
        stored = kept if isinstance(kept, dict) else None
        request = kept if isinstance(kept, Request) else Request.from_plain(kept)
        again = request.run()
        if stored and _was_printed(stored) and again.request_hash != self.request_hash:
            raise UnsupportedError(
                "this specialization cannot be verified, since its pickle holds the program as printed text, "
                "which hashes otherwise; specialise a program that is compiled from text"
            )
        for name in _HASHES:
            _require_same(name, getattr(self, name), getattr(again, name))
        for name, count in again.usage._asdict().items():
            _require_same(f"usage.{name}", getattr(self.usage, name), count)
        # Unpickling compiles a residual from its text, which gives other nodes than specialising did.
        own = _fingerprint(self.program)
        if own != _fingerprint(again.program) and own != _fingerprint(_reopened(again.program)):
            raise VerificationError("the program is not the residual that replaying the request gives", field="program")

    def __reduce__(self) -> tuple[Any, ...]:
        kept = vars(self).get("_request")
        request = kept.to_plain() if isinstance(kept, Request) else kept
        hashes = [getattr(self, name) for name in _HASHES]
        return Specialization._restore, (self.program, self.usage._asdict(), *hashes, request)

    def __setstate__(self, state: list[Any]) -> None:
        """A pickle of format 1 has the public fields, in order."""
        vars(self).update(zip(self.__match_args__, state, strict=True))

    def __copy__(self) -> Specialization:
        return self

    def __deepcopy__(self, memo: object) -> Specialization:
        return self

    @classmethod
    def _restore(
        cls,
        program: Program,
        usage: dict[str, int],
        policy_hash: str,
        request_hash: str,
        residual_hash: str,
        request: dict[str, Any] | None = None,
    ) -> Specialization:
        from tyval._engine.specialize.budget import Usage

        return cls(program, Usage(**usage), policy_hash, request_hash, residual_hash, _request=request)


class Request:
    """The arguments of `Program.specialize`. Once it has run, they are converted copies."""

    def __init__(self, program: Program, static: Any, budget: Any, policy: str) -> None:
        self._program, self._static, self._budget, self._policy = program, static, budget, policy

    def run(self) -> Specialization:
        from tyval._engine.specialize.attempt import specialize

        program = self._program
        made = specialize(program._module, program._options, self._static, self._budget, self._policy)
        residual = type(program)(made.module, program._options)
        residual._ambiguities = program._ambiguities.among(residual._names)
        residual._request = Request(program, made.statics, made.budget, self._policy)
        return Specialization(residual, made.usage, *made.hashes, _request=residual._request)

    def to_plain(self) -> dict[str, Any] | None:
        """A program that is itself a residual is stored as its own request, which gives the very same nodes."""
        from tyval._engine.specialize import storing

        program = self._program
        stored = {"statics": storing.to_plain(self._static), "budget": self._budget, "policy": self._policy}
        if program._request:
            stored["earlier"] = program._request.to_plain()
        else:
            try:
                stored["program"] = program.__reduce__()
            except Error:
                return None
            stored["is_printed"] = not program._has_own_text
        return None if any(part is None for part in stored.values()) else stored

    @staticmethod
    def from_plain(stored: dict[str, Any]) -> Request:
        from tyval._engine.specialize import storing

        if "earlier" in stored:
            program = Request.from_plain(stored["earlier"]).run().program
        else:
            restore, arguments = stored["program"]
            program = restore(*arguments)
        return Request(program, storing.from_plain(stored["statics"]), stored["budget"], stored["policy"])

    def __deepcopy__(self, memo: object) -> Request:
        return self


def _was_printed(stored: dict[str, Any]) -> bool:
    return _was_printed(stored["earlier"]) if "earlier" in stored else bool(stored["is_printed"])


def _require_same(field: str, recorded: object, replayed: object) -> None:
    if recorded != replayed:
        message = f"the {field} is {recorded}, but replaying the request gives {replayed}{_CAUSES.get(field, '')}"
        raise VerificationError(message, field=field)


def _fingerprint(program: Program) -> str:
    from tyval._engine.specialize.attempt import fingerprint

    return fingerprint(program._module, program._options)


def _reopened(program: Program) -> Program:
    restore, arguments = program.__reduce__()
    reopened: Program = restore(*arguments)
    return reopened
