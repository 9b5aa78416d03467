import pytest

from tests.support.front_end import new_kernel


@pytest.fixture
def kernel(tmp_path):
    with new_kernel(tmp_path) as kernel:
        kernel.run("import time\nimport numpy as np\nimport leaklab\n%load_ext leaklab")
        yield kernel
