"""What an environment's episodes depend on besides the seed and the actions. `probing.py` detects it."""

from dataclasses import dataclass

SKIPPED_RESETS = 1_000  # resets without steps, to advance an environment that iterates over a data set
MAX_SKIPPED_RESET_SECONDS = 5e-4  # slower resets are never called just to advance


@dataclass(frozen=True)
class Dependence:
    """The default, all false, is an environment whose episodes are independent given different seeds."""

    on_history: bool = False  # one copy gave different episodes for the same seed and actions
    on_copy: bool = False  # new copies gave different episodes for the same seeds and actions
    shared_state: bool = False  # stepping one copy changes another
    slow_resets: bool = False  # a reset takes more than MAX_SKIPPED_RESET_SECONDS

    def __or__(self, other: "Dependence") -> "Dependence":
        return Dependence(**{name: value or getattr(other, name) for name, value in vars(self).items()})

    @property
    def carries_state(self) -> bool:
        """Episodes differ, but every new copy produces the same sequence of them."""
        return self.on_history and not self.on_copy

    def describe(self) -> list[str]:
        """Each finding and its effect on evaluation, for `paretoboard check` and for a run's notes."""
        findings = []
        if self.shared_state:
            findings.append(
                "its copies share state, so only one copy runs at a time, which is slow; "
                "let each call of the factory build new objects"
            )
        if self.carries_state:
            findings.append(
                "it carries state across resets: the same seed gives another episode each time, so values are means "
                "of consecutive episodes, and stay unconfirmed if those drift"
            )
        elif self.on_history:
            findings.append(
                "it ignores the seed of reset or carries state across resets, so no run repeats and values are means "
                "of consecutive episodes; call super().reset(seed=seed), and draw from self.np_random"
            )
        elif self.on_copy:
            findings.append(
                "its copies differ under the same seed, as if the constructor drew random numbers, so each episode "
                "of the final evaluation gets a new copy; draw in reset, from self.np_random"
            )
        return findings
