"""What specialising a program gives."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from tyval._base.public import public

if TYPE_CHECKING:
    from tyval._api.program import Program
    from tyval._engine.specialize.budget import Usage


@public
@dataclasses.dataclass(frozen=True, slots=True)
class Specialization:
    """What `Program.specialize` gives. The hashes are SHA-256, in hex."""

    program: Program
    """The residual: an ordinary program over the inputs that were not fixed."""
    usage: Usage
    policy_hash: str
    request_hash: str
    residual_hash: str

    def __reduce__(self) -> tuple[Any, ...]:
        hashes = self.policy_hash, self.request_hash, self.residual_hash
        return Specialization._restore, (self.program, self.usage._asdict(), *hashes)

    @classmethod
    def _restore(cls, program: Program, usage: dict[str, int], *hashes: str) -> Specialization:
        from tyval._engine.specialize.budget import Usage

        return cls(program, Usage(**usage), *hashes)
