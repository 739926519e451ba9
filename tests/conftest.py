from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real inputs with known answers. They are licensed apart, and so live outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"there is no reference data at {folder}")
    return folder
