"""Read data sets of 1,000 and 10,000 samples, and print the CPU time and the peak memory of each.

Each is read by a fresh process, in batches of 32, and no model runs. Ten times the samples should take at most ten
times as long, and about the same memory.
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ptekiln.frontend.datasets import open_dataset
from ptekiln.tensors.dataset_files import Source
from ptekiln.tensors.folders import class_folders, list_folder
from ptekiln.tensors.spec import TensorSpec

SIZES = (1_000, 10_000)
MODEL = """
import numpy, torch
ModelUnderTest = torch.nn.ReLU()
def ModelPreprocess(image):
    return numpy.asarray(image, numpy.float32).transpose(2, 0, 1) / 255
"""


def write_photographs(folder: Path, samples: int) -> Path:
    pixels = np.random.default_rng(0).integers(0, 256, (14, 14, 3), np.uint8)
    Image.fromarray(pixels).resize((224, 224)).save(folder / "one.jpg")
    for number in range(samples):
        (place := folder / "photos" / "abcd"[number % 4]).mkdir(parents=True, exist_ok=True)
        (place / f"{number}.jpg").hardlink_to(folder / "one.jpg")
    return folder / "photos"


def write_archive(folder: Path, samples: int) -> Path:
    images = np.broadcast_to(np.float32(0.5), (samples, 3, 64, 64))
    np.savez_compressed(folder / "set.npz", x=images, y=np.arange(samples) % 4)
    return folder / "set.npz"


def read(place: Path, side: int) -> tuple[float, int]:
    """CPU seconds, and the peak memory in MiB."""
    folder, has_images = place.parent, place.is_dir()
    for name, text in {"net.py": MODEL, "names.json": "[]", "digest": "some"}.items():
        (folder / name).write_text(text)
    source, paths = Source(place.name), [place]
    if has_images:
        import torch  # noqa: F401  (not part of the time)

        listing = list_folder("dataset", place, max(SIZES))
        source = Source(place.name, tuple(listing.samples), tuple(class_folders(listing)[0]))
        paths = [place / name for name in source.files]
    started = time.process_time()
    with open_dataset(
        [TensorSpec("float32", (1, 3, side, side), (0, 1, 2, 3))],
        dataset_sources=(source,),
        dataset_paths=[paths],
        dataset_labels=None,
        dataset_holds_labels=False,
        dataset_input_names=folder / "names.json",
        dataset_pixel_ranges=None,
        dataset_preprocessing=folder / "digest" if has_images else None,
        dataset_model=folder / "net.py" if has_images else None,
        dataset_discovered=folder / "discovered.json" if has_images else None,
    ) as dataset:
        assert sum(len(batch) for (batch,) in dataset.batches(32)) == len(dataset)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    forms = {"224x224 JPEG, ModelPreprocess": (write_photographs, 224), "64x64 floats, .npz": (write_archive, 64)}
    for name, (write, side) in forms.items():
        for samples in SIZES:
            with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, memory = pool.apply(read, (write(Path(folder), samples), side))
            print(f"{name:30} {samples:6,} samples {seconds:6.1f} s {memory:5,} MiB")


if __name__ == "__main__":
    main()
