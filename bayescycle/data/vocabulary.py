"""What people call their columns, their units of time and their missing values."""

import re
from collections.abc import Sequence

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "weeks": 604_800, "months": 2_629_800}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "m mn min mins minute minutes mpi ' ′",
    "h": "h hr hrs hour hours hpi hpf hps hpt",
    "d": "d day days dpi dpf dpc das dap dag",
    "weeks": "w wk wks week weeks wpi",
    "months": "mo month months",
}
UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
UNIT = "|".join(sorted(UNITS, key=len, reverse=True))
# Circadian and zeitgeber time are in hours.
CLOCKS = {"ct": "h", "zt": "h"}

MISSING = (
    *["", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nd", "n.d.", "missing"],
    *["-", "--", "–", "—", ".", "?", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!"],
    *["#name?", "#null!", "#spill!", "#calc!", "#nv", "#wert!", "#zahl!", "err:502", "filtered"],
    *["undetermined", "no ct", "no cq"],
)


class Names:
    """A family of column names, whatever their case, spaces and punctuation."""

    def __init__(self, *patterns: str) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def rank(self, name: str) -> int | None:
        """The position of the first pattern that matches; earlier patterns are more specific."""
        key = squeeze(name)
        return next((i for i, p in enumerate(self._patterns) if p.fullmatch(key)), None)

    def __contains__(self, name: str) -> bool:
        return self.rank(name) is not None


def squeeze(name: str) -> str:
    """Only the letters and digits of a name, in lower case."""
    return "".join(filter(str.isalnum, name.casefold()))


_LONG_UNIT = "|".join(word for word in UNITS if len(word) > 1)
_FEATURE = "probe|probeset|transcript|feature|clone|locus|protein|target|tracking"

GENE = Names(
    "genes?|gene(stable)?ids?|ensembl(gene)?(id)?|y?orf|systematicname",
    f"id|idref|uid|uniqid|clid|identifier|locustag|proteingroups?|({_FEATURE})s?(ids?)?",
    f"(gene|hgnc|mgi|{_FEATURE})?(short)?(symbol|name)s?|externalgenename|entrez(gene)?(id)?",
)
# What pandas and R put over row names that had no header.
ROW_NAMES = Names("unnamed0|rownames?")
# Columns that may hold the genes' common names. GCT and CDT files keep them under the last two.
SYMBOL = Names(
    "(gene|hgnc|mgi|official|approved)*symbols?|(associated|external|pg)?gene(short)?names?",
    "(common|standard|preferred)name|(pg)?genes?",
    "name|description",
)
SAMPLE = Names("(sample|library|array)s?(id|name|title)?|run|file(name)?|variable")
TIME = Names(
    f"(sampling|sample|collection|harvest|elapsed)?(times?|timepoints?|zeit|temps|tiempo)(in)?({UNIT}|zt|ct)?",
    f"({_LONG_UNIT}|zt|ct|t|tp|age)({_LONG_UNIT}|h)?|(zeitgeber|circadian)time(zt|ct|h)?",
    f"(time|{_LONG_UNIT})(post|after|since|from).*|timeofday|timeh+mmss",
)
DAY = Names("(sampling|collection|harvest)?(date|day)")
ENVIRONMENT = Names(
    "environments?|env",
    "conditions?|cond|treatments?|treated|groups?|strains?|genotypes?|medium|media|temp"
    "|temperature|tissue|organ|cell(line|type)|line|drug|dose|diet|stress|stimulus|infection|sex"
    "|groupinname|biologicalsetname",
)
REPLICATE = Names(
    "(bio|biological)?(rep|repl|replicate|repeat)s?(id|no|number)?",
    "subject|donor|patient|animal|mouse|individual",
)
# The columns that models allow for unless they are told otherwise.
SUBJECT = Names(
    "(subject|donor|patient|participant|volunteer|animal|mouse|individual)s?(id|no|number|name)?"
)
BATCH = Names(
    ".*batch.*|(seq|sequencing)?(run|lane|plate|flowcell)(id|no|number)?"
    "|(block|study|experiment|cohort|litter)(id|no|number)?"
)
CONTROL = Names("wt|wildtype|control|ctrl|ctl|mock|untreated|vehicle|veh|dmso|sham|normal")
TIME_UNIT = Names("(time)?units?")
VALUE = Names(
    "values?|expression(value|level)?|expr",
    "(log2?|raw|norm|normali[sz]ed)?(counts?|tpm|fpkm|rpkm|cpm|intensity|signal|ratio|abundance"
    "|expr|expression|level|reads)",
)
# Columns of a sample sheet that never make an environment by themselves.
BOOKKEEPING = Names(
    ".*(batch|lane|plate|well|flowcell|barcode|index|date|operator|note|comment|remark|file|path"
    "|fastq|description|sizefactor|rin|strandedness)s?(id|\\d)?|title|source"
)
# Columns of an expression table that may hold numbers and are not samples.
ANNOTATION = Names(
    "chr|chrom|chromosome|start|end|stop|strand|(gene|transcript|effective)?length|gc(content)?"
    "|gweight|gorder|gid|spot|index|row|unnamed\\d+|cluster|rank|(base)?mean|average|aveexpr"
    "|median|sd|total|sum|(adj)?p(val|value|adj)?|q(val|value)?|fdr|log2?(fc|foldchange).*"
    "|efflength|n(proteotypic)?sequences"
)
UNTIMED_SAMPLE = Names(
    ".*(control|ctrl|baseline|basal|untreated|unstimulated|uninfected|mock|vehicle|adult|async"
    "|before|after|initial|final|overnight|zero).*|pre|post"
)
WELL = re.compile(r"[A-P][0-9]{1,2}")


def are_wells(names: Sequence[str]) -> bool:
    """Whether most names, and at least two, are those of a plate's wells."""
    return 2 * sum(bool(WELL.fullmatch(name)) for name in names) > max(len(names), 2)


# What counting tools and spreadsheets add below the genes.
TALLY = (
    "(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    "|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_[A-Za-z_]+|RIN"
    "|(?i:((grand|column) )?totals?|sum|mean|average|median|depth|reads"
    "|(lib|library)[ ._]?sizes?|(size|norm|normali[sz]ation|scaling)[ ._]?factors?"
    "|(total|mapped|unmapped|assigned|aligned|uniquely|sequencing|read|number[ ._]of)[ ._]?"
    "(mapped[ ._]?)?(reads|counts?|depth)):?"
)
