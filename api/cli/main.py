"""The entry point. It imports nothing until it knows the command, since `hook` runs before every edit."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from ...repository.hook.client import hand_over

        if hand_over(sys.argv[2:]):
            return
    from .group import run

    run()


if __name__ == "__main__":
    main()
