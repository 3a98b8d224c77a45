import pytest
from support.sample_data import write_records

from sdsm_ros.io.datasets import DataOptions, open_dataset


@pytest.fixture
def opened(tmp_path_factory):
    def write_and_open(records, **options):
        path = write_records(tmp_path_factory.mktemp("bag"), records)
        return open_dataset(path, DataOptions(labels=False, **options))

    return write_and_open
