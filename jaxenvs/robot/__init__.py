"""The base of a family of robot tasks, which Meta-World and Fetch share."""

from jaxenvs.robot.robot_env import Controls, RobotEnv, RobotParams, RobotState

__all__ = ["Controls", "RobotEnv", "RobotParams", "RobotState"]
