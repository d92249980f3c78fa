from functools import cache

import pytest

from seld_export.exporting import export_model
from seld_train.checkpoint import Checkpoint


@pytest.fixture(scope="session")
def exported():
    """The starter's checkpoint, exported once in each precision."""
    return cache(lambda precision: export_model(Checkpoint.load(), precision).model)
