"""Studies: runs of one task that are compared with each other."""

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from paretoboard.errors import NotFoundError
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Study, StudyRun


def get_study(session: Session, study_id: str) -> Study:
    study = session.get(Study, study_id)
    if study is None:
        raise NotFoundError("study_id", f"there is no study {study_id}; it was deleted, or all its runs were")
    return study


def _select_study_runs(study_id: str) -> Select:
    return select(Run).join(StudyRun).where(StudyRun.study_id == study_id).order_by(StudyRun.place)


def list_study_runs(session: Session, study_id: str) -> list[Run]:
    return list(session.scalars(_select_study_runs(get_study(session, study_id).id)))


def list_study_revisions(session: Session, study_id: str) -> tuple[tuple[str, int], ...]:
    rows = session.execute(_select_study_runs(study_id).with_only_columns(Run.id, Run.revision)).all()
    if not rows:
        get_study(session, study_id)
    return tuple((row.id, row.revision) for row in rows)


def add_study(session: Session, study: Study, runs: list[Run], created_run_ids: set[str]) -> None:
    session.add(study)
    session.flush()
    session.add_all(
        StudyRun(study_id=study.id, run_id=run.id, place=index, created_by_study=run.id in created_run_ids)
        for index, run in enumerate(runs)
    )


def list_created_run_ids(session: Session, study_id: str) -> list[str]:
    return list(
        session.scalars(_select_study_runs(study_id).with_only_columns(Run.id).where(StudyRun.created_by_study))
    )


def find_study_of_runs(session: Session, run_ids: set[str]) -> Study | None:
    """The study of exactly these runs. Never a check, whose result concerns one policy."""
    candidate_ids = (
        select(StudyRun.study_id).join(Study).where(StudyRun.run_id == min(run_ids), Study.checked_choice.is_(None))
    )
    same_size = select(StudyRun.study_id).where(StudyRun.study_id.in_(candidate_ids)).group_by(StudyRun.study_id)
    for study_id in session.scalars(same_size.having(func.count() == len(run_ids))):
        if {run_id for run_id, _ in list_study_revisions(session, study_id)} == run_ids:
            return get_study(session, study_id)
    return None


def list_studies(session: Session, limit: int, offset: int) -> tuple[list, int]:
    """Returns (one page, newest first, with each study's environment and run counts; the total count)."""
    study_columns = select(Study.id, Study.name, Study.created_at)
    page = study_columns.order_by(Study.created_at.desc(), Study.id).limit(limit).offset(offset).subquery()
    aggregates = (
        func.max(Run.environment).label("environment"),
        func.count().label("run_count"),
        func.count().filter(Run.status.in_(ACTIVE_STATUSES)).label("active_count"),
    )
    rows = select(page, *aggregates).join(StudyRun, StudyRun.study_id == page.c.id).join(Run).group_by(*page.c)
    total = session.scalar(select(func.count()).select_from(Study)) or 0
    return list(session.execute(rows.order_by(page.c.created_at.desc(), page.c.id))), total


def drop_empty_studies(session: Session) -> None:
    session.execute(delete(Study).where(Study.id.not_in(select(StudyRun.study_id))))
