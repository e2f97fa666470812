"""The genes' common names in tables."""

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse


def with_name_column(
    table: pd.DataFrame, data: TimeCourse, rows: np.ndarray | slice = slice(None)
) -> pd.DataFrame:
    """Return `table` with a column `name` after `gene`, if `data` has common names.

    The table lists the genes at `rows` of the data, once or several times over. Positions are
    used because rows that share an identifier can have different names.
    """
    if data.names is None:
        return table
    names = pd.array(data.names[rows], dtype="str")
    table = table.copy(deep=False)
    repeated = names.take(np.resize(np.arange(len(names)), len(table)))
    table.insert(table.columns.get_loc("gene") + 1, "name", repeated)
    return table
