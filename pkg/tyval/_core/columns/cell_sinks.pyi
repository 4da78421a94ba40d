from typing import Any, final

from numpy.typing import NDArray

from tyval._core.columns.column import Column
from tyval._core.columns.sinks import Sink
from tyval._core.runs.run import Run
from tyval._language.types.base import Type

class CellSink(Sink): ...

@final
class ViewCellSink(CellSink): ...

def poured(
    layout: type[CellSink], run: Run, type_: Type, cells: NDArray[Any], nulls: NDArray[Any] | None
) -> Column: ...
