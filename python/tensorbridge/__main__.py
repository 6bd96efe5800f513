"""The `tensorbridge` command."""

import os
import subprocess
import sys

from ._bundle import command
from ._error import Error


def main() -> None:
    """Hands this process over to the command line."""
    try:
        words = [*command(), *sys.argv[1:]]
        if os.name == "nt":
            sys.exit(subprocess.call(words))
        os.execvp(words[0], words)
    except (Error, OSError) as error:
        sys.exit(f"tensorbridge: {error}")


if __name__ == "__main__":
    main()
