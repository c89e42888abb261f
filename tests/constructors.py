"""A plugin whose constructors fail, or log the process that runs them."""

import ctypes
import os
import signal
import sys
from pathlib import Path

import gymnasium

import paretoboard


class LoggingEnv(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)
    objective_names, reward_space = ["a", "b"], gymnasium.spaces.Box(0, 1, (2,))

    def __init__(self):
        with Path(os.environ["CONSTRUCTOR_LOG"]).open("a") as log:
            print(os.getpid(), file=log)


CONSTRUCTORS = {
    "exits": lambda: sys.exit(3),
    "crashes": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "raises": lambda: {}["licence"],
}
for name, constructor in CONSTRUCTORS.items():
    paretoboard.register(f"{name}-v0", constructor, objectives=["a", "b"])
paretoboard.register("unnamed-exits-v0", CONSTRUCTORS["exits"])
paretoboard.register("logged-v0", LoggingEnv)
if "CONSTRUCTOR_HANGS" in os.environ:
    gymnasium.register("unnamed-hangs-v0", lambda: ctypes.PyDLL(None).sleep(3600))
