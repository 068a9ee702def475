"""Train the classifier on scikit-learn's digits, and save its weights and samples in data/."""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

DATA = Path(__file__).parent / "data"
EPOCHS, BATCH, CALIBRATION_SAMPLES = 15, 32, 100


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    from digits import ModelUnderTest as model  # after the seed, which decides the initial weights

    digits = load_digits()
    images = (digits.images[:, np.newaxis] / 16).astype(np.float32)
    train, test, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.2, random_state=0, stratify=digits.target
    )

    inputs, targets = torch.from_numpy(train), torch.from_numpy(train_labels)
    optimizer = torch.optim.Adam(model.train().parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            optimizer.step()

    DATA.mkdir(exist_ok=True)
    torch.save(model.state_dict(), DATA / "weights.pt")
    np.save(DATA / "calibration.npy", train[:CALIBRATION_SAMPLES])
    np.save(DATA / "test.npy", test)
    np.save(DATA / "labels.npy", test_labels)
    right = (model.eval()(torch.from_numpy(test)).argmax(1).numpy() == test_labels).mean()
    print(f"trained on {len(train):,} digits; {right:.1%} right on the {len(test)} that were kept for the test")


if __name__ == "__main__":
    main()
