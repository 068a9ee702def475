"""Open a data set in the test's own process, by the way that a stage's arguments take."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np

from ptekiln.engine.arguments import resolved
from ptekiln.engine.declaration import scons
from ptekiln.frontend.datasets import open_dataset
from ptekiln.graph.datasets import dataset_arguments
from ptekiln.graph.paths import file_at
from ptekiln.graph.records import Description
from ptekiln.tensors.spec import TensorSpec


def spec(*shape, dtype="float32"):
    return TensorSpec(dtype, shape, tuple(range(len(shape))))


def arguments_for(folder, *given, labels=None, names="[]", model=None):
    """`model` is a file with a ModelPreprocess. Give each folder once: a build remembers what it has listed."""
    out = folder / ".out"
    out.mkdir(exist_ok=True)
    (out / "input_names.json").write_text(names)
    (out / "preprocessing.digest").write_text("some" if model else "")
    with mock.patch("ptekiln.engine.interrupts.listen"), contextlib.chdir(folder):
        place = scons().fs.Dir(str(out))
        source = file_at(folder / (model or "net.py"))
        captured = SimpleNamespace(source=source, description=Description.within(place), pixel_ranges=None)
        items = tuple(folder / item if isinstance(item, str) else item for item in given)
        return dataset_arguments(captured, items, labels and folder / labels, place)


@contextlib.contextmanager
def opened(folder, specs, *given, **keywords):
    data = {name: resolved(value) for name, value in arguments_for(folder, *given, **keywords).items()}
    with contextlib.chdir(folder), open_dataset(specs, **data) as dataset:
        yield dataset


def read(folder, one_spec, *given, **keywords):
    """All of a data set for one input."""
    with opened(folder, [one_spec], *given, **keywords) as dataset:
        samples = np.concatenate([batch for (batch,) in dataset.batches(4)])
        assert samples.shape == (len(dataset), *one_spec.shape) and samples.dtype == one_spec.dtype
        assert dataset.labels is None or dataset.labels.dtype == np.int64
        labels = None if dataset.labels is None else dataset.labels.tolist()
        return SimpleNamespace(samples=samples, labels=labels, classes=dataset.classes, labelling=dataset.labelling)
