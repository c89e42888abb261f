import math
import time

import pytest

from paretoboard.algorithms.common.budget import MAX_SEGMENT_START_PROGRESS, Budget
from paretoboard.algorithms.common.training_state import ResumePoint


class FakeClock:
    def __init__(self):
        self.now = 1_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    fake_clock = FakeClock()
    monkeypatch.setattr(time, "monotonic", fake_clock)
    return fake_clock


def test_a_step_budget_counts_down_and_has_no_deadline():
    budget = Budget(max_steps=100)
    budget.steps += 25
    assert (budget.steps_left, budget.progress, budget.expected_steps) == (75, 0.25, 100)
    assert budget.seconds_left == math.inf


def test_a_time_budget_follows_the_clock(clock):
    budget = Budget(deadline=clock.now + 10)
    clock.now += 4
    assert (budget.seconds_left, budget.progress) == (6, 0.4)
    clock.now += 7
    assert (budget.seconds_left, budget.progress) == (-1, 1)


@pytest.mark.parametrize(("seconds", "expected_progress"), [(0, 0.1), (5, 0.1), (9, 0.8)])
def test_time_affects_a_step_budgets_progress_only_if_it_is_running_out(clock, seconds, expected_progress):
    budget = Budget(100, clock.now + 10)
    budget.steps = 10
    clock.now += seconds
    assert budget.progress == pytest.approx(expected_progress)


def test_parts_divide_the_remaining_steps_and_use_them_all():
    budget = Budget(max_steps=100)
    part_steps = []
    for divisor in (3, 2, 1):
        budget.begin_part(divisor)
        assert (budget.progress, budget.expected_steps) == (0, budget.steps_left)
        part_steps.append(budget.steps_left)
        budget.steps += budget.steps_left
    assert part_steps == [34, 33, 33]


def test_a_part_gets_its_fraction_of_the_remaining_time(clock):
    budget = Budget(deadline=clock.now + 10)
    clock.now += 2
    budget.begin_part(4)
    assert budget.seconds_left == 2
    budget.deadline -= 4
    assert budget.seconds_left == 1


def test_restarting_the_clock_resets_progress_and_keeps_the_deadline(clock):
    budget = Budget(deadline=clock.now + 10)
    clock.now += 2
    budget.restart_part_clock()
    assert (budget.progress, budget.seconds_left, budget.total_seconds) == (0, 8, 2)


def test_expected_steps_of_a_time_budget_follow_the_step_rate_and_its_cap(clock):
    budget = Budget(deadline=clock.now + 10, resume_point=ResumePoint(500, 5.0))
    budget.set_step_rate(1_000)
    assert budget.expected_steps == 500 + 7_000
    budget.cap_step_rate(100)
    assert budget.expected_steps == 100 * 15
    budget.cap_step_rate(200)
    assert budget.expected_steps == 100 * 15


def test_totals_continue_from_the_run_and_schedules_from_the_part(clock):
    budget = Budget(100, resume_point=ResumePoint(900, 9.0))
    budget.begin_part(2, ResumePoint(50))
    budget.steps += 25
    clock.now += 1
    assert (budget.total_steps, budget.total_seconds) == (925, 10)
    assert (budget.progress, budget.schedule_progress) == (0.5, 0.75)


@pytest.mark.parametrize(
    ("resume_point", "max_steps", "expected_progress"),
    [
        (ResumePoint(), 100, 0),
        (ResumePoint(5), 95, 0.05),  # requeued
        (ResumePoint(95), 5, 0.95),
        (ResumePoint(5, 0, 5), 95, 0.05),  # continued after a cancellation
        (ResumePoint(100, 0, 100), 100, 0.5),  # continued after the end
        (ResumePoint(150, 0, 100), 50, 0.75),  # requeued in that continuation
        (ResumePoint(100, 0, 100), 1, MAX_SEGMENT_START_PROGRESS),
    ],
)
def test_schedules_continue_from_the_true_progress(resume_point, max_steps, expected_progress):
    budget = Budget(max_steps, resume_point=resume_point)
    assert budget.schedule_progress == pytest.approx(expected_progress)
    budget.steps = max_steps
    assert budget.schedule_progress == 1


@pytest.mark.parametrize("segment_start_seconds", [0, 10])
def test_a_time_budget_continues_from_the_seconds_used(clock, segment_start_seconds):
    budget = Budget(None, clock.now + 30, ResumePoint(7, 10, 0, segment_start_seconds))
    assert budget.schedule_progress == 0.25
