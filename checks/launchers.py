"""Programs that run another command, such as `sudo`, `xargs` and `bash -c`."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from .options import read_arguments

# Each launcher's options that take a value, and the number of its own operands that come before the command.
_LAUNCHERS = {
    launcher: spelling
    for launchers, spelling in {
        "sudo,doas": ("-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U", 0),
        "env": ("-u --unset -C --chdir", 0),
        "command,builtin,nohup,setsid,busybox,corepack,bundle exec,poetry run,pipenv run,pdm run,rye run": ("", 0),
        "exec": ("-a", 0),
        "time": ("-f --format -o --output", 0),
        "nice,ionice,watch": ("-n --adjustment --interval -c", 0),
        "stdbuf": ("-i -o -e", 0),
        "timeout": ("-s --signal -k --kill-after", 1),
        "flock": ("-w --timeout -E", 1),
        "xargs": ("-I -n --max-args -P --max-procs -L -d --delimiter -a --arg-file -E -s", 0),
        "npx,bunx,npm exec,pnpm exec,pnpm dlx,yarn dlx": ("-p --package -w --workspace", 0),
        "uvx,uv run,pipx run": ("-p --python --with --from --spec --group --extra --package --project --directory", 0),
        "conda run,mamba run,micromamba run,pixi run": ("-n --name -p --prefix -e --environment --cwd", 0),
        "aws-vault exec": ("-d --duration --region", 1),
        "docker exec,podman exec": ("-e --env -u --user -w --workdir", 1),
    }.items()
    for launcher in launchers.split(",")
}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
_ASSIGNMENT = re.compile(r"\w+=")
_VERSIONED = re.compile(r"(python|pip)[\d.]*")


def program_name(word: str) -> str:
    """`/usr/bin/pip3` and `pip.exe` are both `pip`."""
    name = re.split(r"[/\\]", word)[-1].removesuffix(".exe").removesuffix(".cmd") or word
    return versioned[1] if (versioned := _VERSIONED.fullmatch(name)) else name


def launched_words(words: Sequence[str], stdin: str) -> list[str]:
    """The command that `words` run as separate words, if any."""
    program, *rest = words
    if program in ("python", "py"):
        return rest[rest.index("-m") + 1 :] if "-m" in takewhile(lambda word: word.startswith("-"), rest) else []
    if program == "find":
        command = list(dropwhile(lambda word: word not in ("-exec", "-execdir"), rest))[1:]
        return list(takewhile(lambda word: word not in (";", "+"), command))
    if rest and f"{program} {rest[0]}" in _LAUNCHERS:
        program = f"{program} {rest.pop(0)}"
    if program not in _LAUNCHERS:
        return []
    valued, own = _LAUNCHERS[program]
    arguments = read_arguments(rest, valued, in_order=True)
    command = list(dropwhile(lambda word: word == "--" or _ASSIGNMENT.match(word), arguments.operands[own:]))
    if program == "command" and arguments.has("-v", "-V"):
        return []
    if program == "xargs" and command:
        marks = arguments.values("-I")
        return [word.replace(marks[0], stdin.strip()) for word in command] if marks else command + stdin.split()
    return command


def launched_script(words: Sequence[str], stdin: str) -> str:
    """The text that `words` hand to a shell, if any."""
    program, *rest = words
    if program in _SHELLS:
        arguments = read_arguments(rest, "-o -O --rcfile", in_order=True)
        if arguments.has("-c"):
            return "".join(arguments.operands[:1])
        return stdin if arguments.has("-s") or arguments.operands in ([], ["-"]) else ""
    if program == "su":
        return "\n".join(read_arguments(rest, "-c --command -s").values("-c", "--command"))
    if program == "ssh":
        return " ".join(read_arguments(rest, "-i -p -l -o -F -J -L -R -D", in_order=True).operands[1:]) or stdin
    return " ".join(rest) if program == "eval" else ""
