"""The sample that the path of a file names."""

import re
from collections.abc import Sequence

_EXTENSION = re.compile(
    r"(?i)\.([bs]am|cram|cel|fastq|fq|txt|tsv|csv|tab|counts?|sf|results|raw|mzml)(\.gz)?$"
)
# What the tools put after a sample's name. STAR adds its own words without a separator.
_TOOL_WORDS = (
    "sorted[a-z]*|out|dedup|markdup|L00[0-9]|001|quant|abundance|genes?|isoforms|results|counts?"
    "|htseq|featurecounts|rsem|salmon|kallisto|accepted_hits|raw|star|rna_?seq|augmented"
)
_ENDING = re.compile(rf"(?i)([._-]?(aligned|readspergene)|(^|[._-])({_TOOL_WORDS}))$")


def is_file_name(name: str) -> bool:
    """Whether a name ends like that of a file of reads, spectra or counts."""
    return bool(_EXTENSION.search(name))


def sample_labels(names: Sequence[str]) -> list[str]:
    """Take folders and endings off the names of files. Other names stay as they are.

    Where the files' own names do not tell them apart, the folders that differ do.
    """
    paths = {name: _parts(name) for name in names if len(name) < 1000 and is_file_name(name)}
    stems = {parts[-1] for parts in paths.values()}
    if len(stems - {""}) == len(paths):
        return [paths[name][-1] if name in paths else name for name in names]
    shared = set.intersection(*map(set, paths.values()))

    def label(parts: list[str]) -> str:
        own = dict.fromkeys(part for part in parts if part and part not in shared)
        return "_".join(own) or next(filter(None, parts[::-1]), "")

    return [(label(paths[name]) or name) if name in paths else name for name in names]


def _parts(path: str) -> list[str]:
    parts = []
    for part in re.split(r"[/\\]", _EXTENSION.sub("", path)):
        while ending := _ENDING.search(part):
            part = part[: ending.start()]
        parts.append(part)
    return parts
