"""The columns of a table that name a nucleus and a state of it."""

import re
import warnings
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.tables import Table
from bayes_sd.formats.text import error_at, is_number, located, parse_integer, place, quote
from bayes_sd.shellmodel.nucleus import ELEMENTS, Nucleus, format_spin
from bayes_sd.shellmodel.space import ValenceSpace

NUCLEUS_COLUMNS = {
    "nucleus": ["nucleus", "nuclide", "isotope"],
    "element": ["element", "symbol", "el"],
    "Z": ["z", "protons", "protonnumber"],
    "N": ["neutrons", "neutronnumber"],
    "A": ["a", "massnumber"],
}
_PARITIES = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1}
# 2-May, May-02, 5/2/2024, 02.05., 5月2日, or a serial day number.
_DATE = re.compile(
    r"\d+\W*[^\W\d]{3,}|[^\W\d]{3,}\W*\d|\d+[-/.]\d+[-/.]|\d+月|\d{5}$|0\d[-/.]\d|\d+[-/]0\d"
)


def rows_with_nuclei(
    path: Path, table: Table, space: ValenceSpace
) -> list[tuple[int, Nucleus, dict[str, str]]]:
    """Each row's line, nucleus and cells, with its rank under `n`.

    A nucleus that is left blank is that of the row directly above, which may hold nothing else.
    """
    rows, renamed, last = [], _ranks_and_neutrons(table), max(table.rows)
    above: dict[str, str] = {}
    for line, given in table.rows.items():
        cells = {renamed.get(name, name): cell for name, cell in given.items()}
        own = {name: cell for name in NUCLEUS_COLUMNS if (cell := cells.pop(name, ""))}
        with located(path, line):
            # A gap may be a row that was commented out, and that named another nucleus.
            above = own if _parse_nucleus(own) or line - 1 not in table.rows else above | own
            if not (nucleus := _parse_nucleus(above)):
                raise InputError(
                    "Neither this row nor the one directly above names the nucleus. Give it like "
                    "24Mg, or by two of Z, N and A."
                )
        if clash := _clash(own, nucleus, space):
            warnings.warn(f"{place(path, line)}: {clash}", stacklevel=3)
        if any(cells.values()) or line == last:
            rows.append((line, nucleus, cells))
    # Headings may have any case, so only its values tell a lone column N from the rank.
    if all(cells.get("n") == str(nucleus.neutrons) for _, nucleus, cells in rows):
        raise error_at(
            path,
            table.header_line,
            "The column N holds the neutron number. Give each state's place among those of its "
            "spin in a column rank.",
        )
    return rows


def parse_spin(cells: dict[str, str], end: str = "") -> tuple[int, int, str]:
    """2J, the rank, and the sign of the parity if J has one. `end` follows each column's name."""
    j, n = f"J{end}", f"n{end}"
    spins, signs, ranks = {}, "", set()
    for name in (j, f"2{j}"):
        # A space between digits stays, since 1 1/2 is not 11/2.
        spin = re.sub(r"[()^{}$]|(?<![\d\s])\s+|\s+(?![\d\s])", "", cells.get(name, ""))
        ranks |= {int(rank) for rank in re.findall(r"_([0-9]{1,9})", spin)}
        spin = re.sub(r"_[0-9]{1,9}", "", spin)
        sign = spin[-1] if spin.endswith(("+", "-")) else ""
        spins[name], signs = spin.removesuffix(sign), signs or sign
    two_j = parse_doubled(spins, j)
    if two_j is None:
        raise InputError(f"{j} is empty. Write one integer or half-integer, like 2, 5/2 or 2.5.")
    if cells.get(n):
        rank = parse_integer(cells[n], f"The rank {n}")
        if ranks - {rank}:
            raise InputError(
                f"{j} is {quote(cells.get(j) or cells[f'2{j}'])}, but the rank {n} is {rank}. "
                f"Correct {n}, or drop the subscript."
            )
        return two_j, rank, signs
    if len(ranks) != 1:
        raise InputError(
            f"The rank is missing. Give the state's place, from 1, among those of its spin: in a "
            f"column {n}, or as a subscript of {j}, like 2_1."
        )
    return two_j, ranks.pop(), signs


def parse_doubled(cells: dict[str, str], symbol: str) -> int | None:
    """Twice J or T, from the column `symbol` or the column of twice it, if either is filled."""
    single, double = cells.get(symbol), cells.get(f"2{symbol}")
    doubled = parse_integer(double, f"2{symbol}") if double else None
    if doubled is not None and not 0 <= doubled < 200:
        raise InputError(f"2{symbol} is {doubled}. Write twice {symbol}, like 5 for 5/2.")
    if not single:
        return doubled
    found = _parse_half_integer(single, symbol)
    if doubled not in (None, found):
        raise InputError(
            f"{symbol} is {format_spin(found)}, but 2{symbol} is {doubled}. Correct one of them."
        )
    return found


def require_parity(parity: str, nucleus: Nucleus, space: ValenceSpace) -> None:
    if parity and _PARITIES.get(parity) != space.normal_parity(nucleus):
        raise InputError(
            f"The parity is {quote(parity)}, but in the {space.name} space every state of "
            f"{nucleus} has parity {space.normal_parity(nucleus):+d}. Correct it, or drop the row."
        )


def parse_parity(written: Iterable[str], nucleus: Nucleus, space: ValenceSpace) -> int | None:
    """From the sign of J and the column parity, if either is filled."""
    texts = [text for own in written if (text := own.strip("() "))]
    for text in texts:
        if not space.has_two_parities:
            require_parity(text, nucleus, space)
        if text not in _PARITIES:
            raise InputError(f"The parity is {quote(text)}. Write + or -.")
    if len(parities := {_PARITIES[text] for text in texts}) > 1:
        raise InputError("The sign of J contradicts the column parity. Correct one of them.")
    return parities.pop() if parities else None


def _ranks_and_neutrons(table: Table) -> dict[str, str]:
    """New names for the columns headed n, N or rank, since headings may have any case."""
    has = set(table.columns)
    others = {"Z" if name == "element" else name for name in has & {"element", "Z", "A"}}
    needs_neutrons = "nucleus" not in has and len(others) < 2
    if "rank" in has:
        if "n" not in has:
            return {"rank": "n"}
        return {"rank": "n", "n": "N"} if "N" not in has and others else {}
    if needs_neutrons and ("Z", "n") in pairwise(table.columns):
        return {"n": "N", "N": "n"}
    if has & {"n", "N"} == {"N"} and not (needs_neutrons or "ni" in has):
        return {"N": "n"}
    return {"n": "N"} if has & {"n", "N"} == {"n"} and needs_neutrons else {}


def _parse_nucleus(cells: dict[str, str]) -> Nucleus | None:
    """From its name, or from any two of Z, N and A, where an element may stand for Z."""
    name = cells.get("nucleus") or cells.get("element", "")
    if name and not (name.isalpha() and cells.keys() & {"A", "N"}):
        if name.isalpha() and name.title() in ELEMENTS:
            return None
        return Nucleus.from_name(name[:40])
    counts = {key: parse_integer(cells[key], key) for key in "ZNA" if key in cells}
    if name:
        if name.title() not in ELEMENTS:
            raise InputError(f"{quote(name)} is no element. Write its symbol, like Mg.")
        protons = ELEMENTS.index(name.title())
        if counts.setdefault("Z", protons) != protons:
            raise InputError(f"Z is {counts['Z']}, but {name} has {protons}. Correct one of them.")
    if len(counts) < 2:
        return None
    z = counts["Z"] if "Z" in counts else counts["A"] - counts["N"]
    n = counts["N"] if "N" in counts else counts["A"] - z
    if not 0 < z < len(ELEMENTS) or n < 0 or counts.get("A", z + n) != z + n:
        raise InputError(
            f"No nucleus has {', '.join(f'{key} = {count}' for key, count in counts.items())}. "
            "Count all its nucleons, with the core's."
        )
    return Nucleus(z, n)


def _clash(cells: dict[str, str], nucleus: Nucleus, space: ValenceSpace) -> str | None:
    """Beside a name, Z, N and A may count all nucleons or those outside the core."""
    for key, what in zip("ZNA", ("protons", "neutrons", "mass"), strict=True):
        count, cell = getattr(nucleus, what), cells.get(key, "")
        if cell.isdecimal() and float(cell) not in (count, count - getattr(space.core, what)):
            return f"{key} is {cell}, but the row is read as {nucleus}, which has {key} = {count}."
    return None


def _parse_half_integer(text: str, symbol: str) -> int:
    """Twice an angular momentum written as `2`, `5/2`, `2 1/2`, `2.5` or `2,5`."""
    # A spreadsheet makes 5/2 into 2 May or 5 February. Either way, the 2 is the denominator.
    if dated := re.fullmatch(r"\d{4}-(?:02-([0-2][13579])|([01][13579])-02)", text):
        return int(dated[1] or dated[2])
    if _DATE.match(text):
        raise InputError(
            f"{symbol} is {quote(text)}, which looks like a fraction that a spreadsheet made into "
            "a date. Write 5/2 as 2.5, or format the column as text and type it again."
        )
    if re.fullmatch(r"[0-9]?[13579]/2", text):
        return int(text.removesuffix("/2"))
    if mixed := re.fullmatch(r"([0-9]{1,2})\s+1/2", text):
        return 2 * int(mixed[1]) + 1
    decimal = text.replace(",", ".").lower().replace("d", "?")
    if is_number(decimal) and 0 <= float(decimal) < 100 and (2 * float(decimal)).is_integer():
        return int(2 * float(decimal))
    raise InputError(
        f"{symbol} is {quote(text)}. Write one integer or half-integer, like 2, 5/2 or 2.5."
    )
