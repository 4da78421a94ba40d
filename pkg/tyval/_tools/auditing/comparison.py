"""Several audits, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tyval._base import markup
from tyval._base.errors import TypeMismatch, counted, shorten
from tyval._base.public import public
from tyval._base.terminal import printable
from tyval._tools.auditing import wording
from tyval._tools.auditing.report import Audit

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

_SIZES = (
    wording.Field("bits", "bits", ".2f", is_optional=True),
    wording.Field("nbytes", "bytes", ",", is_optional=True),
    wording.Field("bytes_saved", "saved", ",", is_optional=True),
)


@public
class AuditComparison:
    """Audits of one model or checkpoint, side by side: a mapping from labels to them, or a list. `str` is the table."""

    def __init__(self, audits: Mapping[str, Audit] | Iterable[Audit], /) -> None:
        pairs = list(audits.items()) if isinstance(audits, Mapping) else [(None, audit) for audit in audits]
        if not pairs:
            raise TypeMismatch("there is no audit to compare")
        self.audits: dict[str, Audit] = {}
        """By their labels. Those of a list are labelled with their recipes."""
        for number, (given, audit) in enumerate(pairs, 1):
            if not isinstance(audit, Audit):
                raise TypeError(f"a comparison is of what tyval.audit gives, not of {shorten(audit)}")
            label = audit._setting().partition(" ")[2] if given is None else str(given)
            self.audits[f"{label} ({number})" if label in self.audits else label] = audit

    def table(self) -> str:
        """A line for each audit, with its overall figure and its size."""
        return "\n".join(map(printable, wording.aligned(*self._cells(), "recipe", list(self.audits))))

    def to_json(self) -> str:
        """An object whose "audits" has, by label, what `Audit.to_json` gives."""
        return wording.strict_json({"audits": {label: audit._data() for label, audit in self.audits.items()}})

    def to_html(self) -> str:
        """One page that needs no other file, with error against size, and each tensor under each recipe."""
        from tyval._tools.auditing.comparison_page import page

        return page(self.audits, *self._cells())

    def _cells(self) -> tuple[list[str], list[list[str]]]:
        audits = list(self.audits.values())
        outputs = [audit._output for audit in audits]
        groups: list[tuple[Sequence[wording.Field], Sequence[object]]]
        groups = [(wording.FIELDS[:1], audits), (wording.LIKENESS, outputs), (_SIZES, audits)]
        columns = [(field, subjects) for fields, subjects in groups for field in wording.used(fields, subjects)]
        cells = [[field.text(subjects[at]) for field, subjects in columns] for at in range(len(audits))]
        return [field.title for field, _ in columns], cells

    def _repr_html_(self) -> str:
        titles, cells = self._cells()
        lines = ([label, *line] for label, line in zip(self.audits, cells, strict=True))
        return markup.fragment(markup.table(["recipe", *titles], lines))

    def __str__(self) -> str:
        return self.table()

    def __repr__(self) -> str:
        return f"<AuditComparison of {counted(len(self.audits), 'audit')}>"
