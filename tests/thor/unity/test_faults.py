import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from envs_thor_bridge import ITHOREnv, SimulatorError, make

MOVE, LOOK_UP = {"action_index": 0}, {"action_index": 6}


@pytest.mark.parametrize("fault", ["crash", "exit", "garble", "stall"])
def test_a_lost_simulator_truncates_and_is_restarted(stand_in, fault, caplog):
    stand_in.set(faults={"LookUp": fault})
    with ITHOREnv(config_override=stand_in.config()) as env:
        env.reset()
        last = env.step(MOVE)[0]
        if fault == "stall":  # Shortened only now, so that a busy machine has time to start.
            env._simulator._pipes.timeout = 0.5
        before = time.thread_time()
        obs, reward, terminated, truncated, info = env.step(LOOK_UP)
        assert time.thread_time() - before < 0.25, "waiting must not spin"
        assert (reward, terminated, truncated, info["simulator_restarted"]) == (
            0,
            False,
            True,
            True,
        )
        assert (obs["env_obs"] == last["env_obs"]).all()
        assert (len(stand_in.pids), len(stand_in.survivors)) == (2, 1)
        assert env.step(MOVE)[3]
        env.reset()
        *_, truncated, info = env.step(MOVE)
    assert not truncated and not info["simulator_restarted"]
    cause = {"stall": "did not answer within 0.5 s", "garble": "makes no sense"}
    assert cause.get(fault, "exited with code") in caplog.text


def test_a_simulator_that_died_between_episodes_is_replaced(stand_in):
    with ITHOREnv(config_override=stand_in.config()) as env:
        env.reset()
        os.kill(stand_in.pids[0], signal.SIGKILL)
        assert env.reset()[1]["simulator_restarted"]


@pytest.mark.integration
def test_repeated_failures_raise_unless_a_sound_episode_comes_between(stand_in):
    stand_in.set(faults={"LookUp": "crash"})
    env = ITHOREnv(config_override=stand_in.config({"max_restarts": 1}))
    for action in (LOOK_UP, MOVE, LOOK_UP):
        env.reset()
        env.step(action)
    env.reset()
    with pytest.raises(SimulatorError, match=r"(?s)Giving up after 2.*told to crash"):
        env.step(LOOK_UP)


@pytest.mark.parametrize("moment", ["launch", "greeting", "Reset", "Initialize"])
@pytest.mark.integration
def test_dying_at_launch_raises_with_the_log(stand_in, moment):
    stand_in.set(faults={moment: "exit"})
    with pytest.raises(SimulatorError, match=r"(?s)code 3 while starting.*stand-in: told to exit"):
        make(config_override=stand_in.config(), num_envs=2)


def test_hanging_at_launch_raises(stand_in):
    stand_in.set(faults={"launch": "stall"})
    with pytest.raises(SimulatorError, match=r"did not answer within 0\.3 s while starting"):
        ITHOREnv(config_override=stand_in.config({"server_start_timeout": 0.3})).reset()


def test_a_missing_executable(stand_in):
    stand_in.executable.unlink()
    with pytest.raises(SimulatorError, match="not an executable file"):
        make(config_override=stand_in.config())


PROGRAM = """
import signal, jax, envs_thor_bridge
signal.signal(signal.SIGINT, signal.default_int_handler)
env, _ = envs_thor_bridge.make(config_override={config!r}, num_envs=2)
def run(key):
    advance = lambda state, _: (env.step(key, state, 6)[1], None)
    return jax.lax.scan(advance, env.reset(key)[1], length={steps})[0]
jax.block_until_ready(jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0))))
raise KeyError("left without closing")
"""


@pytest.mark.parametrize("ending", ["exception", "ctrl-c"])
@pytest.mark.integration
def test_no_simulator_outlives_a_program_that_never_closes_them(stand_in, ending):
    # Stalled simulators do not end by themselves when their pipes close.
    stand_in.set(faults={"LookUp": "stall"} if ending == "ctrl-c" else {})
    source = PROGRAM.format(config=stand_in.config(), steps=3)
    with subprocess.Popen(
        [sys.executable, "-c", source], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as program:
        if ending == "ctrl-c":
            while program.poll() is None and not any(
                "LookUp" in path.read_text() for path in stand_in.folder.glob("*.journal")
            ):
                time.sleep(0.1)
            os.killpg(program.pid, signal.SIGINT)
        errors = program.communicate(timeout=200)[1]
    assert ("KeyboardInterrupt" if ending == "ctrl-c" else "left without closing") in errors
    assert len(stand_in.pids) == 2
    assert not any(map(psutil.pid_exists, stand_in.pids))
