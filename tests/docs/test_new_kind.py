"""The kind that CONTRIBUTING.md writes out obeys the laws."""

import re
from pathlib import Path
from textwrap import dedent

from estimators import KINDS
from tests.estimators import test_laws as laws


def test_the_example_of_a_new_kind_works(monkeypatch):
    page = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    module = {}
    exec(dedent(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]), module)
    monkeypatch.setitem(KINDS, "geometric", module["Geometric"])
    laws.test_example_works_as_described("geometric")
    laws.test_a_batch_equals_its_rows_in_turn_however_it_is_cut("geometric")
    laws.test_a_window_is_its_rows_alone("geometric", laws.one_by_one)
    laws.test_a_retracted_row_was_never_there("geometric", None)
