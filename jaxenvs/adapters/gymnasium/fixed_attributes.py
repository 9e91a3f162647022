"""Attributes that an original acts on when they are set, but that are fixed here."""

import inspect
from functools import lru_cache

from jaxenvs.core.environment import Env

_START = 'Call reset(options={"variation": ...}) to choose the start and the goal.'
_PHYSICS = "Set object_mass_scale or object_friction_scale, or restore a state with set_state()."
_CAMERA = "Set camera_name, width or height."
OWN_TASK = "Write a task of your own: see jaxenvs.metaworld.Task."
_BENCHMARK = 'Use gymnasium.make("jaxenvs/MT1", env_name=...), which has it.'

# By the class of the functional environment: what to do in place of setting each of the names.
_ALTERNATIVES = {
    "MetaWorld": {
        "_freeze_rand_vec _last_rand_vec seeded_rand_vec _partially_observable _set_task_called"
        " max_path_length curr_path_length terminate_on_success sample_tasks_on_reset": _BENCHMARK,
        "_target_pos goal obj_init_pos obj_init_angle init_config _random_reset_space"
        " stick_init_pos hammer_init_pos nail_init_pos peg_head_pos_init window_handle_pos_init"
        " dial_push_position _handle_init_pos _lever_pos_init init_obj_quat obj_init_qpos": _START,
        "tasks current_task_idx": "Pass seed or num_goals to make, or call load_checkpoint().",
        "random_init": "Set _freeze_rand_vec, which says whether a reset repeats the last start.",
        "_max_episode_steps": "Pass max_episode_steps to make.",
        "goal_observable": "Pass it to make, or on a Meta-World/ id set _partially_observable.",
        "one_hot": "Pass use_one_hot to make.",
        "frame_skip action_scale dt": "Scale or repeat the actions in a wrapper.",
        "update_running_mean obs_rms return_rms _reward_alpha _reward_mean _reward_var"
        " _normalize_reward": "Normalise with Gymnasium's wrappers, in place of make's keywords.",
        "hand_init_pos hand_low hand_high mocap_low mocap_high init_qpos init_qvel init_tcp"
        " init_left_pad init_right_pad _prev_obs _HAND_SPACE TARGET_RADIUS _TARGET_RADIUS"
        " _target_radius OBJ_RADIUS LEVER_RADIUS PAD_SUCCESS_MARGIN HAMMER_HANDLE_LENGTH"
        " WRENCH_HANDLE_LENGTH _lock_length _handle_length _target_to_obj_init _obj_to_target_init"
        " liftThresh heightTarget objHeight obj_height hammerHeight stickHeight init_puck_z maxDist"
        " max_dist maxHammerDist maxPlaceDist maxPlacingDist maxPullDist maxPushDist maxReachDist"
        " isV2 pickCompleted placeCompleted reachCompleted"
        " goal_space sawyer_observation_space door_qpos_adr door_qvel_adr _obs_obj_max_len"
        " compute_reward evaluate_state reset_model _get_obs _get_pos_objects _get_quat_objects"
        " _get_pos_goal _get_curr_obs_combined_no_goal _get_state_rand_vec _reset_hand _set_obj_xyz"
        " _set_stick_xyz _set_hammer_xyz _set_task_inner _set_pos_site _target_site_config"
        " _get_site_pos get_body_com get_endeff_pos tcp_center touching_object touching_main_object"
        " _get_id_main_object _gripper_caging_reward _reward_pos _reward_quat _reward_grab_effort"
        " _stick_is_inserted adjust_initObjPos fix_extreme_obj_pos set_xyz_action do_simulation"
        " set_state model_name reset_mocap_welds _initialize_simulation _step_mujoco_simulation"
        " _get_reset_info _set_action_space _did_see_sim_exception": OWN_TASK,
        "model data sim": _PHYSICS,
        "mujoco_renderer viewer": _CAMERA,
    },
    "FetchEnv": {
        "use_reach_policy": "Pass assist_reach to make.",
        "vis_targets": "Pass visual_targets to make.",
        "n_obj": "Pass n_object to make.",
        "threshold": "Set distance_threshold.",
        "compute_rewards": "Pass a reward_fn to make.",
        "goal obj_id obj_range target_range target_offset target_in_the_air height_offset"
        " initial_gripper_xpos initial_state has_object": _START,
        "block_gripper": "Replace the action's fourth number in a wrapper.",
        "sim model data": _PHYSICS,
        "viewer mujoco_renderer": _CAMERA,
    },
    "GoRight": {
        "max_offset_pos max_offset_status max_offset_prize": "Pass has_state_offset to make.",
        "status_intensities max_intensity": "GoRight's rules fix the statuses at 0, 5 and 10.",
        "window_size": "Set width or height.",
    },
}


def alternative_to_setting(env: Env, name: str) -> str | None:
    """What to do in place of setting `name` on an adapter of `env`, or None if it may be set."""
    kind: type = type(env.unwrapped)
    if alternative := _alternatives(kind).get(name):
        return alternative
    if name.startswith("_") or name == "name":
        return None
    value = getattr(env, name, None)
    if value is None or callable(value):
        return None
    return f"It is fixed when {env.name} is made: see the options of jaxenvs.make."


def names_with_alternatives(family: str) -> frozenset[str]:
    return frozenset(name for names in _ALTERNATIVES[family] for name in names.split())


@lru_cache(maxsize=32)
def _alternatives(kind: type) -> dict[str, str]:
    options = inspect.signature(kind).parameters.keys() - {"name", "seed"}
    return {option: f"Pass {option} to make." for option in options} | {
        name: alternative
        for base in kind.__mro__
        for names, alternative in _ALTERNATIVES.get(base.__name__, {}).items()
        for name in names.split()
    }
