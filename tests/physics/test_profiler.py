import ctypes

import mujoco

from jaxenvs.physics._profiler import profiler_paused


def time_of_a_step():
    model = mujoco.MjModel.from_xml_string("<mujoco/>")
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 100)
    return data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration


def test_the_profiler_resumes_when_the_last_pause_ends():
    with profiler_paused():
        with profiler_paused():
            assert time_of_a_step() == 0
        assert time_of_a_step() == 0
    assert time_of_a_step() > 0


def test_a_timer_of_the_users_is_left_running():
    ticks = iter(range(10**9))
    mujoco.set_mjcb_time(ctypes.CFUNCTYPE(ctypes.c_double)(lambda: next(ticks)))
    try:
        with profiler_paused():
            assert time_of_a_step() > 0
    finally:
        mujoco.set_mjcb_time(None)
    assert time_of_a_step() > 0
