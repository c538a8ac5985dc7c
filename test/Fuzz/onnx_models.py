"""Fuzzes the ONNX reader with ONNX's own test models, each damaged in a few places.

The reader is Python, so libFuzzer cannot guide this. It may refuse a model, with one of our errors.
"""

import itertools
import random
import subprocess
import time
import traceback
import warnings

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_nodes import ck, list_cases

from tools import BUILD

PIPELINE = "--ck-pipeline=target=gfx942"
NUMBERS = 0, 1, 2, 3, -1, -2, -9, 7, 100


def list_messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from list_messages(child)


def damage(model, rng, other):
    """Removes, repeats or replaces a field. Strings come from this model or the `other`."""
    fields = [(own, *entry) for own in list_messages(model) for entry in own.ListFields()]
    message, field, value = rng.choice(fields)
    donors = [
        own_value
        for own in itertools.chain(list_messages(model), list_messages(other))
        for own_field, own_value in own.ListFields()
        if own_field is field
    ]
    donor = rng.choice(donors)
    donor = rng.choice(donor) if field.is_repeated else donor
    if isinstance(donor, int | float) and not field.enum_type:
        donor = rng.choice([n for n in NUMBERS if n >= 0 or field.type != field.TYPE_UINT64])
    if field.is_repeated:
        place = rng.randrange(len(value))
        if rng.random() < 0.7:
            del value[place]
        if rng.random() < 0.7:
            value.insert(place, donor)
    elif field.message_type or rng.random() < 0.2:
        message.ClearField(field.name)
    else:
        setattr(message, field.name, donor)


def draw(cases, rng):
    """Some inputs become constants, since shapes and axes have to be."""
    case = rng.choice(cases)
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for info, x in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if isinstance(x, np.ndarray) and x.size < 1000 and rng.random() < 0.5:
            model.graph.initializer.append(
                helper.make_tensor(info.name, onnx.TensorProto.INT64, x.shape, x)
                if x.dtype == np.int64
                else numpy_helper.from_array(x, info.name)
            )
    for _ in range(rng.randint(1, 3)):
        damage(model, rng, rng.choice(cases).model)
    return model


def read(data):
    """The compiler may refuse the program too, but must not crash."""
    try:
        with warnings.catch_warnings(action="ignore"):
            source = ck.onnx.translate(data)
    except ck.Error:
        return
    done = subprocess.run(
        [BUILD / "bin/ck-opt", PIPELINE], input=source.encode(), capture_output=True
    )
    assert done.returncode in (0, 1), done.stderr[:300]


def fuzz(folder, seconds=None, runs=None, seed=None):
    """Returns whether any model failed. One for each place that raised is left in `folder`."""
    cases, rng, places = [*list_cases().values()], random.Random(seed), set()
    start = time.monotonic()
    for count in itertools.count():
        if count == runs or (seconds and time.monotonic() - start > seconds):
            break
        data = draw(cases, rng).SerializeToString()
        try:
            read(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (frame.filename, frame.lineno, repr(error)[:80])) not in places:
                places.add(place)
                (folder / f"onnx-{len(places)}.onnx").write_bytes(data)
                print(f"onnx-{len(places)}.onnx: {error!r} at {frame.filename}:{frame.lineno}")
    print(f"{count} models; {len(places)} places failed")
    return bool(places)
