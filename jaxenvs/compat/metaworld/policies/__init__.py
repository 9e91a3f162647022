"""Our scripted experts, under the original's names, such as `SawyerReachV3Policy`."""

from jaxenvs.compat.metaworld.names import ByTask, policy_name
from jaxenvs.compat.metaworld.policies.policy import Expert
from jaxenvs.metaworld.names import MT50

ENV_POLICY_MAP = ByTask(
    (task, type(policy_name(task), (Expert,), {"__module__": __name__, "_task": task}))
    for task in MT50
)
"""Each task's class of policy."""
_NAMES = {policy_name(task, n): kind for task, kind in ENV_POLICY_MAP.items() for n in (2, 3)}
globals().update(_NAMES)
__all__ = ["ENV_POLICY_MAP"]
__all__ += sorted(_NAMES)
