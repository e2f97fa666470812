"""Keeping a study's finished repeats, one JSON file each."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayescycle.errors import InputError
from bayescycle.storage.atomic import atomic_file
from bayescycle.studies.identity import digest, library_digest
from bayescycle.studies.repeat import Outcome, Trial


class Checkpoint:
    """Finished repeats in a folder.

    A file is named by a digest of the trial, the library, the seed and the design. So studies can
    share a folder, and one that has changed in any of these finds nothing to reuse.
    """

    def __init__(
        self, folder: str | Path, trial: Trial, seed: int, designs: Sequence[Mapping[str, Any]]
    ) -> None:
        self._folder = Path(folder).expanduser()
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError(f"The checkpoint {folder} is a file. Give the name of a folder.")
        study = digest([library_digest(), trial, seed])
        self._names = [digest([study, dict(sorted(design.items()))]) for design in designs]

    def read(self, design: int, repeat: int) -> Outcome | None:
        """Return a finished repeat, or None."""
        try:
            return Outcome(**json.loads(self._path(design, repeat).read_text()))
        except FileNotFoundError, ValueError:
            return None

    def write(self, design: int, repeat: int, outcome: Outcome) -> None:
        """Save a repeat. A failed one is not saved, since a second try may succeed."""
        if not outcome.failed:
            with atomic_file(self._path(design, repeat)) as draft:
                draft.write_text(json.dumps(vars(outcome)))

    def _path(self, design: int, repeat: int) -> Path:
        return self._folder / self._names[design] / f"{repeat}.json"
