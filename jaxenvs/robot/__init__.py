"""The base of a family of robot tasks, which Meta-World and Fetch share."""

from jaxenvs.robot.arm import Arm
from jaxenvs.robot.options import RobotOptions
from jaxenvs.robot.robot_env import Controls, RobotEnv, RobotParams, RobotState

__all__ = ["Arm", "Controls", "RobotEnv", "RobotOptions", "RobotParams", "RobotState"]
