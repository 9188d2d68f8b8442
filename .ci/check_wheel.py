"""Build both wheels from the tracked files, check what they hold, and use them in an empty environment."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
ONLY_BUILD_THE_CLIENT = {"client/pyproject.toml", "client/decisis_client.pth"}
MOST_PACKAGES = 15  # that the client may install
USE_THE_CLIENT = """
from decisis.client import Client, Unavailable
from decisis.contract.memories import MemorySetRequest
try:
    Client("http://127.0.0.1:1", retries=0).send(MemorySetRequest(memory_key="k", value="v"))
except Unavailable:
    print("used")
"""


def output_of(*command: object, cwd: Path = ROOT) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


def build(folder: Path) -> Path:
    output_of(sys.executable, "-m", "build", "--quiet", "--wheel", cwd=folder)
    [built] = (folder / "dist").glob("*.whl")
    (ROOT / "dist").mkdir(exist_ok=True)
    return Path(shutil.copy(built, ROOT / "dist"))


def files_in(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if not name.partition("/")[0].endswith(".dist-info")}


def use(whole: Path, client: Path, prefix: Path) -> None:
    venv.create(prefix, symlinks=True)
    python = prefix / "bin/python"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", python]
    install = [*pip, "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    output_of(*install, client)
    packages = len(output_of(*pip, "list", "--format", "freeze").split())
    require(packages <= MOST_PACKAGES, f"the client installs {packages} packages")
    require("used" in output_of(python, "-c", USE_THE_CLIENT, cwd=prefix), "the client does not work alone")
    output_of(*install, whole)
    require("serve" in output_of(prefix / "bin/decisis", "--help"), "the product does not work beside the client")
    for removed, kept in (("decisis-client", "decisis"), ("decisis", "decisis-client")):
        output_of(*install, client)
        output_of(*pip, "uninstall", "--quiet", "--yes", removed)
        require("used" in output_of(python, "-c", USE_THE_CLIENT, cwd=prefix), f"removing {removed} breaks {kept}")
    print(f"dist/{client.name} installs {packages} packages, and works alone and beside the product.")


def main() -> None:
    tracked = [name for name in output_of("git", "ls-files", "-z").split("\0") if (ROOT / name).is_file()]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    folders = set(project["tool"]["setuptools"]["package-dir"].values())
    expected = {f"decisis/{it}" for it in set(tracked) - ONLY_BUILD_THE_CLIENT if it.partition("/")[0] in folders}

    # In a copy, since setuptools packs whatever an earlier build left in build/.
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        for name in tracked:
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
        whole, client = build(source), build(source / "client")
        held = files_in(whole)
        require(held == expected, f"{whole.name} lacks {expected - held}, and must not hold {held - expected}")
        light = {f"decisis_client/{it}" for it in expected if it.split("/")[1] in ("client", "contract", "domain")}
        differing = files_in(client) ^ light ^ {"decisis_client.pth"}
        require(not differing, f"{client.name} lacks, or must not hold, {differing}")
        require(whole.name.split("-")[1] == client.name.split("-")[1], "the two wheels differ in version")
        print(f"dist/{whole.name} holds all {len(held)} files, under decisis/ alone.")
        use(whole, client, Path(folder, "environment"))


if __name__ == "__main__":
    main()
