"""Print the test accuracy of the float model, and that of the scores which the device gave."""

from pathlib import Path

import numpy as np
import torch
from digits import ModelUnderTest as model

DATA = Path(__file__).parent / "data"


def main() -> None:
    labels = np.load(DATA / "labels.npy")
    model.load_state_dict(torch.load(DATA / "weights.pt"))
    with torch.no_grad():
        in_float = model(torch.from_numpy(np.load(DATA / "test.npy"))).numpy()
    for name, scores in {"float": in_float, "device": np.load(DATA / "scores.npy")}.items():
        correct = np.count_nonzero(scores.reshape(len(labels), 10).argmax(axis=1) == labels)
        print(f"{name:<6} {correct / len(labels):.2%} ({correct} of {len(labels)})")


if __name__ == "__main__":
    main()
