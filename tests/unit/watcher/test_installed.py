"""Which installed package is the user's program, and which is a library."""

import pytest

from leaklab.watcher.cpython import installed, user_code

PIP = """#!/env/bin/python
import re
import sys
from {0}.cli import Main
if __name__ == '__main__':
    sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
    sys.exit(Main.run())
"""
SETUPTOOLS = "#!/env/bin/python\nsys.exit(\n    load_entry_point('{0}==1.0', 'console_scripts', 'tool')()\n)\n"


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    for package in ("vocoder", "gunicorn"):
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").touch()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(user_code, "_claimed", [])
    yield folder
    user_code.USER_FILES.clear()


@pytest.mark.parametrize(
    ("name", "text", "package", "is_claimed"),
    [
        ("tool", PIP, "vocoder", True),
        ("tool", SETUPTOOLS, "vocoder", True),
        ("tool", PIP, "gunicorn", False),
        ("train.py", PIP, "vocoder", False),
        ("tool", "from {0} import load\nfor row in load():\n    print(row)\n", "vocoder", False),
    ],
)
def test_the_package_of_an_entry_point_is_the_users_unless_it_is_a_launcher(site, name, text, package, is_claimed):
    script = site.parent / name
    script.write_text(text.format(package))
    installed.claim_script(str(script))

    assert user_code.USER_FILES[str(site / package / "cli.py")] == is_claimed
    assert not user_code.USER_FILES[str(site / f"{package}_plugins" / "cli.py")]


@pytest.mark.parametrize(
    ("file", "package", "is_a_library"),
    [
        ("/env/lib/site-packages/vocoder/data/io.py", "vocoder", True),
        ("/usr/lib/python3/dist-packages/vocoder.py", "vocoder", True),
        ("/env/lib/site-packages/Vocoder-1.0-py3.7.egg/vocoder/io.py", "vocoder", True),
        (r"C:\env\Lib\site-packages\vocoder\io.py", "vocoder", True),
        ("/env/lib/site-packages/keras/src/trainer.py", "keras", False),
        ("/env/lib/site-packages/tqdm/std.py", "tqdm", False),
        ("/job/vocoder/io.py", None, False),
    ],
)
def test_the_package_of_a_file(file, package, is_a_library):
    assert (installed.package_of(file), installed.is_a_librarys(file)) == (package, is_a_library)
