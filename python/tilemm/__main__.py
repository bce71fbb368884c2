"""The `tilemm` command, which hands the process over to the program in the package."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "tilemm")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"tilemm: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
