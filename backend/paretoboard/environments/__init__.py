"""Tasks to train on, and vector environments. Importing this registers the built-in ones with Gymnasium."""

from gymnasium import register

for _environment, _entry_point, _max_episode_steps in [
    ("two-arms-v0", "two_arms:TwoArms", None),
    ("space-traders-v0", "space_traders:SpaceTraders", None),
    ("gathering-v0", "gathering:Gathering", 31),
    ("meal-time-v0", "meal_time:MealTime", 1000),
    ("load-unload-v0", "load_unload:LoadUnload", 1000),
    ("one-way-doors-v0", "one_way_doors:OneWayDoors", 1000),
    ("smart-tv-v0", "smart_tv:SmartTV", 1000),
    ("elevator-v0", "elevator:Elevator", 1000),
]:
    register(
        _environment,
        f"{__name__}.builtin.{_entry_point}",
        max_episode_steps=_max_episode_steps,
        disable_env_checker=True,
    )
