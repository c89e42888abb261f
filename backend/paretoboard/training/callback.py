"""The hooks through which a trainer reports progress and learns of a cancellation."""

from typing import TYPE_CHECKING

from paretoboard.training.archive import ArchiveEntry

if TYPE_CHECKING:
    from paretoboard.training.trainer import Trainer


class Callback:
    """The base class does nothing. Subclasses store, display or score a run, so any method may do I/O."""

    def on_step(self, trainer: "Trainer") -> bool:
        """Called many times a second, during training and evaluation. Returns False to cancel the run."""
        return True

    def on_archive_changed(self, trainer: "Trainer") -> None:
        """Called after entries were added, removed or evaluated again."""

    def load_pinned_entries(self, trainer: "Trainer") -> list[ArchiveEntry]:
        """The unconfirmed policies that saved choices refer to, even if the archive has dropped them."""
        return []
