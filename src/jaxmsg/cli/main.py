"""The entry point: run a command, and turn what a user can fix into one line."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxmsg.cli import commands
from jaxmsg.cli.parser import build_parser
from jaxmsg.cli.streams import tolerant_streams
from jaxmsg.core.errors import InputError


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> int:
    logging.getLogger("jaxmsg").handlers = [logging.StreamHandler()]
    logging.getLogger("jaxmsg").propagate = False
    parser = build_parser()
    try:
        options = parser.parse_args(arguments)
        for file in filter(None, map(vars(options).get, ("game", "config"))):
            from jaxmsg.core.documents import check_size

            check_size(Path(file).expanduser())  # before the seconds that a command's imports take
        if options.version or options.command:
            getattr(commands, "version" if options.version else options.command + "_command")(options)
        else:
            parser.print_help()
        sys.stdout.flush()
    except (InputError, OSError) as error:
        print(f"jaxmsg: {' '.join(str(error).split())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 130
    return 0
