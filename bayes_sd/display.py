"""Tables as pandas frames, and in notebooks."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")


def frame(rows: Iterable[Mapping[str, Any]]) -> "pandas.DataFrame":
    import pandas  # Slow to import, and the command line does without it.

    return pandas.DataFrame(list(rows))


class Tabular:
    """A notebook shows it as its frame, in which pandas escapes all text."""

    def to_pandas(self) -> "pandas.DataFrame":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(max_rows=60, na_rep="")


class Table(list[Row], Tabular):
    """A list that is also a table, with the `columns` of each item as a row. It pickles if
    `columns` is a module's own function."""

    def __init__(self, items: Iterable[Row], columns: Callable[[Row], Mapping[str, Any]]) -> None:
        super().__init__(items)
        self._columns = columns

    def rows(self) -> list[Mapping[str, Any]]:
        return list(map(self._columns, self))

    def to_pandas(self) -> "pandas.DataFrame":
        return frame(self.rows())
