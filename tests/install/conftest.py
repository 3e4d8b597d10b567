from pathlib import Path

import pytest

from tests.lab.hosts import run
from tests.lab.jobs import BUILD


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An installed tree that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", str(BUILD), "--prefix", str(folder / "first"))
    return (folder / "first").rename(folder / "moved")
