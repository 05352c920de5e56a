"""The table of cursors, as it grows and evicts."""

import random

import pytest

from app.engine.cursors import FOOTPRINT, NONE, Cursors
from app.engine.record import Metadata, Record
from estimators.model import Model, encode_specification


@pytest.mark.parametrize("most", [1, 7, 300, 20_000])
def test_each_name_finds_its_own_cursor_and_the_table_stays_bounded(most):
    rng, cursors, incarnations = random.Random(most), Cursors(most * FOOTPRINT), {}
    record = Record.new(Model.decode(encode_specification({"kind": "gaussian"})), Metadata({}, 0, None), 0.0)
    names = [f"sensor.{index}" for index in range(3000)]
    for _ in range(60):
        added = {name: rng.randbytes(8) for name in rng.sample(names, rng.choice([1, 5, 160]))}
        cursors.add_alike(record, added)
        incarnations |= added
        assert cursors.slot(list(added)[-1]) != NONE
        for name in rng.sample(names, 20):
            cursors.drop(name)
            incarnations.pop(name, None)
        slots = cursors.find(names).tolist()
        assert slots == [cursors.slot(name) for name in names]
        held = {name: slot for name, slot in zip(names, slots, strict=True) if slot != NONE}
        assert len(held) <= most
        assert most < len(names) or held.keys() == incarnations.keys()
        for name, slot in held.items():
            assert (cursors.names[slot], cursors.incarnations[slot]) == (name, incarnations[name])
        assert cursors.rooms[NONE] == 0
