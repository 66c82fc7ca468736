"""Tables of strengths and moments, as they are typed and as they go wrong."""

import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb
from bayes_sd.formats.strength_tables import read_strengths


def read(tmp_path, text):
    (tmp_path / "strengths.csv").write_text(text, encoding="utf-8")
    return read_strengths(tmp_path / "strengths.csv", usdb())


@pytest.mark.parametrize(
    "text",
    [
        'observable,value,error,unit,sign_measured\n"Q(20Ne, 2_1)",-23.5,3,e fm^2,no\n',
        "My table\nObservable;Value;Uncertainty;Units;Sign measured\r\n"
        "Q(20Ne, 2_1);−23,5;3;e·fm²;No\r\n",
    ],
)
def test_forms_give_one_result(tmp_path, text):
    (row,) = read(tmp_path, text)
    assert (row.name, row.value, row.error, row.sign_measured) == ("Q(20Ne, 2_1)", -23.5, 3, False)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('"BE2(20Ne, 2_1 -> 0_1)",20.3,1,W.u.', "BE2_Wu"),
        ('"Q(20Ne, 2_1)",-0.23,0.03,b', "e fm"),
        ('"BE2(20Ne, 2_1 -> 0_1)",0,1,', "positive"),
        ('"BE2(20Ne, 2_1 -> 0_1)",<5,1,', "finite number"),
        ('"BE2(20Ne, 4_1 -> 0_1)",5,1,', "forbidden"),
        ('"Ex(20Ne, 2_1)",1.6,0,', "no strength or moment"),
        ('"mu(48Ca, 2_1)",1,0,', "outside the sd space"),
        ('"logft(20F, 2_1 -> 20Ne, 2_1)",95000,1,', "allowed decay"),
        ('"mu(20F, 2_1)",2,-1,', "negative"),
        ("BE2(20Ne, 2_1 -> 0_1),65,3,e^2 fm^4", "quotes"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(tmp_path, f"observable,value,error,unit\n{row}\n")
