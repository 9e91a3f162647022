from . import env_dict as env_dict
from . import envs as envs
from . import evaluation as evaluation
from . import policies as policies
from .benchmarks import ML1 as ML1
from .benchmarks import ML10 as ML10
from .benchmarks import ML25 as ML25
from .benchmarks import ML45 as ML45
from .benchmarks import MT1 as MT1
from .benchmarks import MT10 as MT10
from .benchmarks import MT25 as MT25
from .benchmarks import MT50 as MT50
from .benchmarks import Benchmark as Benchmark
from .benchmarks import CustomML as CustomML
from .env_dict import ALL_V2_ENVIRONMENTS as ALL_V2_ENVIRONMENTS
from .env_dict import ALL_V2_ENVIRONMENTS_GOAL_HIDDEN as ALL_V2_ENVIRONMENTS_GOAL_HIDDEN
from .env_dict import ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE as ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE
from .env_dict import ALL_V3_ENVIRONMENTS as ALL_V3_ENVIRONMENTS
from .env_dict import ALL_V3_ENVIRONMENTS_GOAL_HIDDEN as ALL_V3_ENVIRONMENTS_GOAL_HIDDEN
from .env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE as ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
from .factories import make_ml_envs as make_ml_envs
from .factories import make_ml_envs_test as make_ml_envs_test
from .factories import make_ml_envs_train as make_ml_envs_train
from .factories import make_mt_envs as make_mt_envs
from .factories import register_mw_envs as register_mw_envs
from .installation import install as install
from .sawyer_xyz_env import MetaWorldEnv as MetaWorldEnv
from .sawyer_xyz_env import SawyerXYZEnv as SawyerXYZEnv
from .types import Task as Task

_N_GOALS: int
_MT_OVERRIDE: dict[str, bool]
_ML_OVERRIDE: dict[str, bool]
