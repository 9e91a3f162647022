from .goright_env import GoRight as GoRight
from .rules import GoRightParams as GoRightParams
from .rules import GoRightState as GoRightState
