from pathlib import Path

import pytest
from hypothesis import settings

from tests.search_server import elasticsearch_url, opensearch_url, search_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Other people's recordings and captures, which lie beside the checkout where they are available."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "recordings").is_dir():
        pytest.skip("../shared is absent")
    return folder
