# The public names. `__init__.py` reads this file, and so do type checkers and editors.

from . import studies as studies
from .annotation.enrichment import enrich as enrich
from .curves.base import Curve as Curve
from .curves.kernel import KernelCurve as KernelCurve
from .curves.parametric import BiExponential as BiExponential
from .curves.parametric import Emax as Emax
from .curves.parametric import Hyperbolic as Hyperbolic
from .curves.parametric import Logistic as Logistic
from .curves.parametric import Parametric as Parametric
from .curves.parametric import TripleLogistic as TripleLogistic
from .curves.periodic import DampedWave as DampedWave
from .curves.periodic import Fourier as Fourier
from .curves.polynomial import BSpline as BSpline
from .curves.polynomial import Legendre as Legendre
from .curves.polynomial import PerTime as PerTime
from .curves.stages import Stages as Stages
from .data.timecourse import TimeCourse as TimeCourse
from .data.timecourse import read as read
from .errors import InputError as InputError
from .inference.comparison import compare as compare
from .inference.priors import Prior as Prior
from .loading import load as load
from .mixture.genes.analysis import find_differences as find_differences
from .mixture.genes.analysis import gene_tests as gene_tests
from .mixture.model import EnvironmentMixture as EnvironmentMixture
from .noise.base import Covariance as Covariance
from .noise.environments import Nonseparable as Nonseparable
from .noise.environments import PerEnvironment as PerEnvironment
from .noise.environments import Separable as Separable
from .noise.kernel import KernelCovariance as KernelCovariance
from .noise.serial import AR1 as AR1
from .noise.serial import ARMA as ARMA
from .noise.serial import SAD1 as SAD1
from .noise.simple import CompoundSymmetry as CompoundSymmetry
from .noise.simple import Spherical as Spherical
from .noise.simple import Unstructured as Unstructured
from .noise.tails import Gaussian as Gaussian
from .noise.tails import StudentT as StudentT
from .noise.time import TimeCovariance as TimeCovariance
from .periods.analysis import find_cycling as find_cycling
from .periods.grouping import group_genes as group_genes
from .periods.model import RandomPeriods as RandomPeriods
from .periods.screening.templates import Templates as Templates

__version__: str
