"""`decisis hook` before an edit, beside a bare Python, with no server started by hand."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.harness import Postgres, peak_mb, report, run, times_of

DECISIONS, ROUNDS = 1_000, 60


def _decision(number: int) -> str:
    said = {
        "scenario": f"How should module {number} keep its state?",
        "outcome": "In Postgres",
        "reasoning": "We run it",
    }
    more = {"category": "storage", "alternatives": [f"library{number}"], "files": [f"src/module{number}/"]}
    return json.dumps({"op": "decision.record", **said, **more})


def before_an_edit(postgres: Postgres) -> None:
    flags = postgres.fresh("hook").flags
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        lines = Path(folder, "decisions.jsonl")
        lines.write_text("\n".join(map(_decision, range(DECISIONS))))
        run("import", lines, *flags, "--conflict-model", "off")  # judging them all would take minutes
        # Packages can slow every start of their Python, which would flatter the ratio.
        venv.create(Path(folder, "empty"), symlinks=True)
        program = [str(Path(sys.executable).with_name("decisis")), "hook"]
        environment = os.environ | {"XDG_RUNTIME_DIR": folder}

        def hook(tool: str, arguments: dict[str, str], number: int, expected: str) -> None:
            event = {"hook_event_name": "PreToolUse", "session_id": f"{arguments} {number}", "cwd": folder}
            sent = json.dumps(event | {"tool_name": tool, "tool_input": arguments})
            done = subprocess.run([*program, *flags], input=sent, env=environment, capture_output=True, text=True)
            if expected not in done.stdout:
                raise RuntimeError(done.stdout + done.stderr)

        def edit(number: int, text: str = "") -> None:
            hook("Edit", {"file_path": f"src/module{number}/state.py", "new_string": text}, number, "governs")

        works = {
            "python": lambda _: subprocess.run([sys.executable, "-c", "pass"], check=True),
            "empty": lambda _: subprocess.run([f"{folder}/empty/bin/python", "-c", "pass"], check=True),
            "a path": edit,
            "a path and new code": lambda number: edit(number, f"import json\n\nstate_{number} = json.loads(text)\n"),
            "a command": lambda number: hook("Bash", {"command": f"pip install library{number}"}, number, "rejected"),
        }
        try:
            [first] = times_of(edit, [ROUNDS])
            works["a command"](ROUNDS)
            # In turns, so that a change in the machine's load falls on all alike.
            rounds = [[times_of(work, [number])[0] for work in works.values()] for number in range(ROUNDS)]
            resident_mb = max(map(peak_mb, _residents(folder)))
        finally:
            subprocess.run([*program, "--stop"], env=environment, capture_output=True, check=True)
    medians = dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    python, empty = medians.pop("python"), medians.pop("empty")
    for work, took in medians.items():
        measured = (
            f"{took:.0f} ms: {took / python:.1f} times `python -c pass` ({python:.0f} ms; {empty:.0f} with no packages)"
        )
        target = ("at most 5 times", took <= 5 * python) if work == "a path" else ("", None)
        report(f"The hook for {work}, {DECISIONS:,} decisions", measured, *target)
    report("The hook's first call, and its resident process", f"{first / 1000:.1f} s; {resident_mb:.0f} MB")


def _residents(folder: str) -> list[int]:
    logs = Path("/proc").glob("[0-9]*/fd/2")
    return [int(log.parts[2]) for log in logs if os.path.realpath(log).startswith(folder)] or [0]
