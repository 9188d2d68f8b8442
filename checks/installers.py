"""The packages that a package manager's command adds or removes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .options import read_arguments


class Manager(NamedTuple):
    manifest: str  # the file in which it records a dependency
    valued: str  # its options that take a value
    adds: str = "install add"
    removes: str = "uninstall remove"


class Installation(NamedTuple):
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    manifest: str = ""


_PIP = (
    "-r --requirement --requirements -c --constraint --constraints -e --editable -i --index-url --extra-index-url "
    "-f --find-links -t --target --prefix --root --src --platform --python --python-version --implementation --abi "
    "--no-binary --only-binary --upgrade-strategy --progress-bar -C --config-settings --report --group --proxy "
    "--retries --timeout --trusted-host --cert --client-cert --cache-dir --log --exists-action --use-feature "
    "--root-user-action"
)
_UV = (
    f"{_PIP} -p -P -m --marker --optional --extra --package --script --index --default-index --rev --tag --branch "
    "--bounds --project --directory --config-file --upgrade-package --reinstall-package --resolution --prerelease "
    "--link-mode --exclude-newer --index-strategy --override --color --with --from"
)
_NODE = "--registry --tag --prefix --cwd --cache --loglevel"
_CONDA = "-n --name -p --prefix -c --channel -f --file -r --root-prefix --solver --revision"
_CONTAINER = (
    "-e --env --env-file -v --volume --volumes-from --mount --tmpfs -p --publish --expose --name --network --net "
    "--network-alias -w --workdir -u --user -h --hostname -l --label -m --memory --cpus --gpus --entrypoint --link "
    "--platform --restart --pull --add-host --dns --cap-add --cap-drop --device --security-opt --shm-size --ulimit "
    "--log-driver --log-opt --health-cmd --health-interval --health-retries --health-timeout --ipc --pid --context -H"
)
_MANAGERS = {
    program: manager
    for programs, manager in {
        "pip": Manager("requirements.txt", _PIP),
        "pipx": Manager("", f"{_PIP} --pip-args --suffix"),
        "uv": Manager("pyproject.toml", _UV),
        "poetry": Manager("pyproject.toml", "-G --group -E --extras --optional --python --platform --source -C -P"),
        "pdm": Manager("pyproject.toml", "-G --group -p --project -L --lockfile --venv", "add"),
        "rye": Manager("pyproject.toml", "--optional --features --git --url --path --tag --rev --branch"),
        "pipenv": Manager("Pipfile", f"{_PIP} --categories --index"),
        "conda mamba micromamba": Manager("environment.yml", _CONDA, "install create"),
        "pixi": Manager("pixi.toml", "-f --feature -p --platform -e --environment --manifest-path", "add"),
        "npm": Manager(
            "package.json", f"{_NODE} -w --workspace --omit --include", "install i in add", "uninstall remove rm r un"
        ),
        "pnpm": Manager("package.json", f"{_NODE} -F --filter -C --dir", "install i add", "uninstall remove rm un"),
        "yarn": Manager("package.json", f"{_NODE} --mode --network-timeout", "add"),
        "bun": Manager("package.json", f"{_NODE} -F --filter -c --config", "install i add a", "remove rm"),
        "deno": Manager("deno.json", "-c --config -n --name --root", "install i add"),
        "cargo": Manager(
            "Cargo.toml",
            "-F --features -p --package --rename --manifest-path --path --git --branch --tag --rev --registry "
            "--target --version --root --bin --profile -j",
            removes="uninstall remove rm",
        ),
        "go": Manager("go.mod", "-C -tags -ldflags -modfile", "get install", ""),
        "gem": Manager("Gemfile", "-v --version -s --source -i --install-dir -n --bindir --platform", "install i"),
        "bundle": Manager("Gemfile", "-v --version -g --group -s --source -r --require --git --branch --path", "add"),
        "composer": Manager("composer.json", "-d --working-dir", "require req r", "remove rm"),
        "dotnet": Manager("project.csproj", "-v --version -f --framework -s --source --project", "add"),
        "dart flutter": Manager("pubspec.yaml", "-C --directory", "add"),
        "brew": Manager("Brewfile", "", "install", "uninstall remove rm"),
        "apt apt-get": Manager("", "-o --option -t --target-release -c", "install", "remove purge"),
        "apk": Manager("", "-t --virtual -X --repository -p --root", "add", "del"),
        "dnf yum microdnf": Manager("", "-x --exclude --enablerepo --disablerepo --repo --setopt -c", "install"),
        "helm": Manager(
            "Chart.yaml", "-n --namespace -f --values --set --set-string --version --repo --timeout", "install upgrade"
        ),
        "docker podman": Manager("Dockerfile", _CONTAINER, "run pull create", ""),
    }.items()
    for program in programs.split()
}
# The words that may stand before the verb, as in `uv pip install` and `dotnet package add`.
_GROUPS = {"pip", "tool", "global", "self", "pub", "package", "container", "image"}
NAMES_A_MANAGER = re.compile(rf"\b(?:{'|'.join(_MANAGERS)})3?\s")
# A name may follow a protocol, an alias or a channel. Extras, a version or a tag may follow it.
_SPECIFIER = re.compile(
    r"(?:(?:[\w-]+@)?(?:npm|jsr):|dev:|[\w-]+::)?(@?[A-Za-z0-9][\w.+/-]*)(?!://)(?=$|[\s\[(<>=!~;@:^])"
)
_FILE = re.compile(r"\.(?:whl|zip|tgz|gz|deb|rpm|gem|txt|\w*proj)$")


def installation(words: Sequence[str]) -> Installation | None:
    """None unless `words` are a package manager's command to add or remove."""
    program, *rest = words
    if not (manager := _MANAGERS.get(program)):
        return None
    verb, *rest = read_arguments(rest, manager.valued, in_order=True).operands or [""]
    if verb in _GROUPS or (program, verb) == ("yarn", "workspace"):
        verb, *rest = read_arguments(rest[verb == "workspace" :], manager.valued, in_order=True).operands or [""]
    if verb not in f"{manager.adds} {manager.removes}".split():
        return None
    arguments = read_arguments(rest, manager.valued, in_order=manager.valued is _CONTAINER)
    operands = [] if arguments.has("--dry-run", "--help") else _packages_among(program, arguments.operands)
    if program == "go" and not all("." in word for word in operands):
        return None  # such as "go get the logs"
    removed = [word for word in operands if verb in manager.removes.split() or word.endswith("@none")]
    return Installation(_names([word for word in operands if word not in removed]), _names(removed), manager.manifest)


def _packages_among(program: str, operands: list[str]) -> list[str]:
    match program:
        case "docker" | "podman":
            return operands[:1]  # the rest is the container's command
        case "helm":
            return operands[-1:]  # a release's name comes first
        case "dotnet":
            return [] if "reference" in operands else [word for word in operands if word != "package"]
        case _:
            return operands


def package_name(specifier: str) -> str:
    """Empty for a path, an archive or a URL."""
    if egg := re.search(r"#egg=([\w.-]+)", specifier):
        return egg[1]
    found = _SPECIFIER.match(specifier)
    return found[1].rstrip("./") if found and not _FILE.search(found[1]) else ""


def _names(specifiers: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(package_name, specifiers))))
