import numpy as np
import pandas as pd

import bayescycle as bc


def test_a_sheet_overrules_the_times_in_the_names():
    names = [f"liver_ZT{time}_{mouse}" for time in range(0, 24, 4) for mouse in (1, 2, 3)]
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"sample": names, "time": rng.permutation(np.repeat(range(0, 24, 4), 3))})
    data = bc.read(pd.DataFrame(rng.normal(size=(5, 18)), list("abcde"), names), sheet)
    assert len(data.environment_names) == 1
    assert dict(zip(data.samples, data.times, strict=True)) == dict(sheet.to_numpy())
