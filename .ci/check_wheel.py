"""Build the wheel from the tracked files, and check that it holds the packages' files and nothing else."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True, text=True)
    tracked = [name for name in listing.stdout.split("\0") if (ROOT / name).is_file()]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    folders = set(project["tool"]["setuptools"]["package-dir"].values())
    expected = {f"decisis/{name}" for name in tracked if name.partition("/")[0] in folders}

    # In a copy, since setuptools packs whatever an earlier build left in build/.
    with tempfile.TemporaryDirectory() as source:
        for name in tracked:
            Path(source, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path(source, name))
        subprocess.run([sys.executable, "-m", "build", "--quiet", "--wheel", source], cwd=source, check=True)
        [built] = Path(source, "dist").glob("*.whl")
        (ROOT / "dist").mkdir(exist_ok=True)
        wheel = Path(shutil.copy(built, ROOT / "dist"))

    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if not name.partition("/")[0].endswith(".dist-info")}
    if held != expected:
        sys.exit(f"{wheel.name} lacks {sorted(expected - held)}, and must not hold {sorted(held - expected)}")
    print(f"dist/{wheel.name} holds all {len(held)} files, under decisis/ alone.")


if __name__ == "__main__":
    main()
