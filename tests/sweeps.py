"""Parameters of which the usual run takes only some."""

import pytest


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]
