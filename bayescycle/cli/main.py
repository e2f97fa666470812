"""The `bayescycle` command. Heavy imports wait until a command runs, so that help is instant."""

import argparse
import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from bayescycle import __version__
from bayescycle.cli import check, cluster, cycle, demo
from bayescycle.cli.progress import say
from bayescycle.errors import InputError

# Each is a module with `add_options(parser)` and `run(options)`. Its name is the command, and its
# docstring is the help.
COMMANDS = (demo, check, cycle, cluster)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
    """Run a command and return its exit status: 0, or 2 on a fault, or 130 if interrupted."""
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Without a home to write to, Matplotlib takes a temporary folder, and need not say so.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    # SIGTERM, which schedulers send, raises KeyboardInterrupt so that drafts are removed.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        next(m for m in COMMANDS if m.__name__.endswith(f".{options.command}")).run(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:
        return 141  # The reader, such as `head`, has left.
    except OSError as error:
        return _fail(_explain(error, getattr(options, "out", None)))
    except MemoryError:
        return _fail("out of memory. Keep only the expressed genes, or use a larger machine.")
    except KeyboardInterrupt:
        say("bayescycle: interrupted.")
        return 130
    finally:
        signal.signal(signal.SIGTERM, usual)
        _drop_unwritable_output()
    return 0


def _explain(error: OSError, out: str | None) -> str:
    cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if error.errno not in _NO_ROOM:
        return cause
    where = error.filename or f"{out or 'the output'}, a log or a cache"
    return (
        f"there is no room to write {where} ({error.strerror}). No result was left half written. "
        "Free some space, or write to another disk."
    )


def _drop_unwritable_output() -> None:
    """Python would try again when it exits, complain, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str) -> int:
    say(f"bayescycle: error: {message}")
    return 2
