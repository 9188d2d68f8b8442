"""Runs a page's examples in order, as a reader would in one terminal and one Python session.

Its argument is a JSON file of [language, place, code].
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

_SAVE = "import json, os, sys; json.dump([os.getcwd(), dict(os.environ)], open(sys.argv[1], 'w'))"


def run_shell(place, code):
    """Its variables, functions and working directory carry over to the next block."""
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state")
        save = shlex.join([sys.executable, "-S", "-c", _SAVE, str(state)])
        status = subprocess.run(["bash", "-aeo", "pipefail", "-c", f"{code}\n{save}"]).returncode
        if status or not state.exists():
            sys.exit(f"{place}: the example ended with status {status}")
        directory, variables = json.loads(state.read_text())
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(variables)


def main(blocks):
    names = {"__name__": "__main__"}
    for language, place, code in blocks:
        print(f"--- {place}", flush=True)
        if language == "sh":
            run_shell(place, code)
        else:
            sys.path[0] = str(Path.cwd())
            exec(compile(code, place, "exec"), names)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
