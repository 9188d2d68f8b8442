"""A script that installs conda-forge packages: `download.py STAGING PREFIX SPEC...`.

It has a process to itself, so py-rattler's threads and event loop never meet the caller's.
"""

import asyncio
import os
import sys


async def install_packages(staging: str, prefix: str, specs: list[str]) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, staging, alternative_target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install_packages(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # py-rattler's threads can crash an interpreter that shuts down in the usual way
