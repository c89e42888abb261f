"""The end of a run: which entries get the final evaluation, and which the archive keeps."""

from collections.abc import Callable

from paretoboard.analysis.standard_errors import MIN_SERIES_LENGTH
from paretoboard.training.archive import Archive, ArchiveEntry
from paretoboard.training.candidate_selection import CandidateSelector
from paretoboard.training.evaluation import Evaluator
from paretoboard.training.final_evaluation import FinalEvaluation

PASS_FRACTION = 0.8  # of the remaining budget; the rest is reserved for policies that noisy estimates displaced
MAX_SOLVED_STEPS = 500_000  # where values are computed from a tabular MDP, episodes only show the return distribution
DETERMINISM_REFUTED = "the environment turned out not to be deterministic"


def revoke_refuted_exactness(archive: Archive, evaluator: Evaluator) -> None:
    if not evaluator.is_exact:
        archive.revoke_confirmation([entry for entry in archive.entries if entry.evaluation.exact], DETERMINISM_REFUTED)


def finalize_archive(
    selector: CandidateSelector,
    final_evaluation: FinalEvaluation,
    load_pinned: Callable[[], list[ArchiveEntry]],
    is_cancelled: bool,
) -> None:
    """`load_pinned` gives the unconfirmed policies that saved choices refer to, which users may add at any time."""
    archive, evaluator = selector.archive, selector.evaluator
    attempted: set[ArchiveEntry] = set()

    def take_unattempted_permanent_entries() -> list[ArchiveEntry]:
        for entry in load_pinned():
            entry.is_permanent = True
            if entry not in archive.permanent:
                archive.permanent.append(entry)
        entries = [entry for entry in archive.permanent if not entry.is_confirmed and entry not in attempted]
        attempted.update(entries)
        return entries

    def evaluate_finalists() -> tuple[list[ArchiveEntry], list[ArchiveEntry], list[ArchiveEntry]]:
        start_steps = evaluator.steps
        permanent = take_unattempted_permanent_entries()
        required, candidates = selector.select_finalists(final_evaluation.steps_left, is_cancelled)
        final_evaluation.steps_left -= evaluator.steps - start_steps
        if candidates and candidates[0].evaluation.expected is not None:
            final_evaluation.steps_left = min(final_evaluation.steps_left, MAX_SOLVED_STEPS)
        required = list(dict.fromkeys(permanent + required))
        candidates = [entry for entry in candidates if not entry.is_permanent]
        fraction = PASS_FRACTION if archive.dominated and not is_cancelled else 1
        return required, candidates, final_evaluation.evaluate(required, candidates, fraction)

    was_exact = evaluator.is_exact
    required, candidates, evaluated = evaluate_finalists()
    if was_exact and not evaluator.is_exact:
        revoke_refuted_exactness(archive, evaluator)
        attempted.clear()
        required, candidates, evaluated = evaluate_finalists()
    while True:
        confirmed = [entry for entry in archive.permanent if entry.is_confirmed]
        recovered = [] if is_cancelled else selector.recover_candidates(list(dict.fromkeys(evaluated + confirmed)))
        newly_evaluated = final_evaluation.evaluate(take_unattempted_permanent_entries(), recovered, PASS_FRACTION)
        if not newly_evaluated:
            break
        evaluated += newly_evaluated
    _rebuild_archive(selector, required, candidates, evaluated, is_cancelled)


def _rebuild_archive(
    selector: CandidateSelector,
    required: list[ArchiveEntry],
    candidates: list[ArchiveEntry],
    evaluated: list[ArchiveEntry],
    is_cancelled: bool,
) -> None:
    archive = selector.archive
    permanent = [entry for entry in evaluated if entry.is_permanent]
    results = selector.drop_duplicates(permanent + [entry for entry in evaluated if not entry.is_permanent])
    for entry in results:
        entry.is_permanent |= entry.is_confirmed
    was_evaluated = set(evaluated)
    has_confirmed = any(entry.is_confirmed for entry in archive.permanent + results)
    if has_confirmed and not is_cancelled:  # drops values that only lack episodes, and keeps those that drift
        results = [
            entry for entry in results if entry.is_confirmed or entry.evaluation.episode_count >= MIN_SERIES_LENGTH
        ]
    unevaluated = [entry for entry in required if entry not in was_evaluated]
    if is_cancelled or not (has_confirmed or results):
        unevaluated += [entry for entry in candidates if entry not in was_evaluated]
    cause = "the run was stopped" if is_cancelled else "the budget ran out"
    archive.revoke_confirmation(
        [entry for entry in unevaluated if not entry.is_outdated], f"{cause} before its final evaluation"
    )
    archive.rebuild(list(dict.fromkeys(archive.permanent + results + required + unevaluated)))
