import pytest

from tests.service import rig


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    return rig.train_model(tmp_path_factory.mktemp("model"), seconds=150)


@pytest.fixture(scope="session")
def drive():
    return rig.drive(90)
