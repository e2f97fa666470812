"""Whatever is done to a table or a sheet, it is read or refused with an InputError."""

import contextlib
import random

import pytest

import bayescycle as bc

SHEET = "sample,time,strain,rep\na,0,wt,1\nb,1h,wt,1\nc,0,ko,1\nd,1h,ko,1\n"
FILES = {
    "wide": ("gene,note,0h,1h,2h\nA,x,1,2.5,3\nB,y,40,,600\nC,z,0,0,7\n", None),
    "sheet": ("gene,a,b,c,d\nA,1,2,3,4\nB,50,60,0,800\n", SHEET),
    "long": ("gene,time,rep,value\nA,0,1,1\nA,1,1,2\nB,0,1,3\nB,1,1,-4\n", None),
    "rows": ("time,strain,A,B\n0,wt,1,2\n1,wt,3,4\n0,ko,5,6\n1,ko,7,8\n", None),
}
PIECES = [*',,,;\t\n\n\r" #!-.019é\0', "", "", "NA", "inf", "1e308", "gene", "time", "value", "h"]


def mutate(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(PIECES) + text[start + rng.choice([0, 0, 1, 3, 12]) :]
    return text


@pytest.mark.parametrize("form", FILES)
def test_damaged_text_never_crashes(read, form):
    rng, (table, sheet), successes = random.Random(0), FILES[form], 0
    for _ in range(100):
        changed = (
            (table, mutate(sheet, rng))
            if sheet and rng.random() < 0.7
            else (mutate(table, rng), sheet)
        )
        with contextlib.suppress(bc.InputError):
            data = read(*changed, transform="auto")
            assert data.values.shape == (len(data.genes), len(data.times))
            successes += 1
    assert 0 < successes < 100
