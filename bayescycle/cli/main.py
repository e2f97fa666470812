"""The `bayescycle` command. Heavy imports wait until a command runs, so that help is instant."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from bayescycle import __version__
from bayescycle.cli import check, cluster, cycle, demo
from bayescycle.errors import InputError

# Each is a module with `add_options(parser)` and `run(options)`. Its name is the command, and its
# docstring is the help.
COMMANDS = (demo, check, cycle, cluster)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of all the commands."""
    parser = _Parser(
        prog="bayescycle",
        description="Cycling genes and clusters across environments in expression time courses.",
    )
    parser.add_argument("--version", action="version", version=f"bayescycle {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for module in COMMANDS:
        name, text = module.__name__.rpartition(".")[2], module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        module.add_options(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, or 2 for bad input, or 130 if interrupted."""
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # SIGTERM, which schedulers send, raises KeyboardInterrupt so that drafts are removed.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        next(m for m in COMMANDS if m.__name__.endswith(f".{options.command}")).run(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory. Keep only the expressed genes, or use a larger machine.")
    except KeyboardInterrupt:
        print("bayescycle: interrupted.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, usual)
    return 0


def _fail(message: str) -> int:
    print(f"bayescycle: error: {message}", file=sys.stderr)
    return 2
