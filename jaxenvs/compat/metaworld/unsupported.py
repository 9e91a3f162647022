"""What the original's environments have and ours have not, with what to do instead."""

STATE = "Use get_env_state, set_env_state, _get_site_pos or _get_pos_objects."
# What the original's step and reset call. Ours are compiled, and would not call a replacement.
HOOKS = [
    "compute_reward",
    "evaluate_state",
    "reset_model",
    "_get_obs",
    "_get_pos_objects",
    "_get_quat_objects",
    "_get_pos_goal",
    "_get_curr_obs_combined_no_goal",
    "_get_state_rand_vec",
    "_reset_hand",
    "_set_obj_xyz",
    "_gripper_caging_reward",
    "_set_task_inner",
    "set_xyz_action",
    "do_simulation",
    "model_name",
]
_NOT_READABLE = {
    "data init_qpos init_qvel _set_obj_xyz _set_pos_site _get_obs_dict init_tcp": STATE,
    "compute_reward evaluate_state touching_object touching_main_object": (
        "Read the reward and the info of step(), after set_env_state() for another state."
    ),
    "set_xyz_action do_simulation _reset_hand": "Call step() or reset().",
    "goal goal_space sawyer_observation_space": (
        "Read _target_pos, _random_reset_space or observation_space."
    ),
    "viewer _get_viewer viewer_setup": 'Move a camera through `model`, and call render("human").',
}


def instead_of_reading(name: str) -> str | None:
    return next((text for names, text in _NOT_READABLE.items() if name in names.split()), None)
