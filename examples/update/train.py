"""Train on made-up spectra, in which wear shows as a peak in one of the given bins."""

import argparse
from pathlib import Path

import numpy as np
import torch

SAMPLES, STEPS, CALIBRATION_SAMPLES = 512, 200, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for weights.pt and calibration.npy")
    parser.add_argument("peaks", type=int, nargs="+", metavar="bin")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    from bearing import BINS  # after the seed, which decides the initial weights
    from bearing import ModelUnderTest as model

    spectra, is_worn = torch.rand(SAMPLES, BINS) / 4, torch.arange(SAMPLES) % 2
    peaks = torch.tensor(arguments.peaks)[torch.randint(len(arguments.peaks), (SAMPLES,))]
    spectra[torch.arange(SAMPLES), peaks] += is_worn * (0.5 + torch.rand(SAMPLES) * len(arguments.peaks))

    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(spectra), is_worn).backward()
        optimizer.step()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), arguments.folder / "weights.pt")
    np.save(arguments.folder / "calibration.npy", spectra[:CALIBRATION_SAMPLES].numpy())


if __name__ == "__main__":
    main()
