"""The plug-in that LeRobot loads for `--env.discover_packages_path=jaxenvs.lerobot`."""

from jaxenvs.core.machine import devices

devices.share_gpu_memory()  # with the policy
