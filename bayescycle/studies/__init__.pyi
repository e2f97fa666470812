# The public names. `__init__.py` reads this file, and so do type checkers and editors.

from .advice import Advice as Advice
from .advice import design_advice as design_advice
from .comparison import SideBySide as SideBySide
from .comparison import side_by_side as side_by_side
from .counts import simulate_counts as simulate_counts
from .cultures import hela_markers as hela_markers
from .cultures import liu_table as liu_table
from .cultures import random_genes as random_genes
from .cultures import simulate_culture as simulate_culture
from .cultures import simulate_cultures as simulate_cultures
from .engine import StudyWarning as StudyWarning
from .engine import run_study as run_study
from .methods import Method as Method
from .of_clusters import cluster_study as cluster_study
from .of_clusters import match_clusters as match_clusters
from .of_cultures import culture_study as culture_study
from .of_genes import gene_study as gene_study
from .of_screens import screen_study as screen_study
from .rhythms import simulate_rhythm as simulate_rhythm
from .study import Study as Study
from .vein_grafts import simulate_paper_study as simulate_paper_study
from .vein_grafts import simulate_vein_grafts as simulate_vein_grafts
