import pytest

from paretoboard.environments.fingerprint import compute_fingerprint

FILES = {
    "plugin.py": "import numpy\nfrom plant import tank\n\ndef make():\n    import lazy\n",
    "lazy.py": "",
    "plant/__init__.py": "",
    "plant/tank.py": "from .valves import FLOW\n",
    "plant/valves.py": "FLOW = 1\n",
    "unrelated.py": "",
}


@pytest.mark.parametrize("edited", FILES)
def test_a_fingerprint_follows_the_imports_of_a_plugin(tmp_path, monkeypatch, edited):
    (tmp_path / "plant").mkdir()
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    before = compute_fingerprint([str(tmp_path / "plugin.py")])
    (tmp_path / edited).write_text(FILES[edited] + "SIZE = 2\n")
    assert (compute_fingerprint([str(tmp_path / "plugin.py")]) == before) == (edited == "unrelated.py")
