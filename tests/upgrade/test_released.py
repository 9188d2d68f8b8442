"""The fixture that every upgrade test rests on."""


def test_the_released_python_sees_the_release_and_none_of_today_s_code(released):
    found = released.run("-c", "import decisis.domain.keys as it, os; print(os.path.realpath(it.__file__))")
    assert found.stdout.strip() == str(released.source.resolve() / "domain" / "keys.py"), found.stderr
    assert "ModuleNotFoundError" in released.run("-c", "import decisis.checks").stderr
    assert "0.1.0" in released.decisis("--version", cwd=released.source).stdout
