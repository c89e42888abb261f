"""Records one MORL-Baselines learning curve: `python -m benchmarks.peer TASK AGENT SEED OUTPUT`.

Runs in the peer's own virtual environment. The clock counts training only: not imports, not scoring.
"""

import contextlib
import sys
import time
from functools import partial

import mo_gymnasium
import numpy as np

from benchmarks.harness import write_result
from benchmarks.scoring import Scorer
from benchmarks.tasks import BENCHMARK_TASKS, BenchmarkTask


class StopTraining(Exception):  # noqa: N818
    """Leaves the peer's training loop, which cannot be asked to stop."""


class CurveRecorder:
    def __init__(self, benchmark: BenchmarkTask) -> None:
        self.benchmark = benchmark
        self.scorer = Scorer(benchmark)
        self.curve: list[dict] = []
        self.start_time = 0.0
        self.next_scoring_seconds = 0.0

    def start_clock(self) -> None:
        self.start_time = time.process_time()

    def record_table(self, steps: int, agent, start: int) -> None:
        """Pareto Q-learning is credited with its own estimates, without running them."""
        seconds = time.process_time() - self.start_time
        values = np.array(list(agent.get_local_pcs(start)))
        recall = self.scorer.compute_known_front_recall(values)
        self._append_point(seconds, steps, values, recall=recall)
        if recall == 1:
            raise StopTraining

    def record_network(self, agent) -> None:
        seconds = time.process_time() - self.start_time
        if seconds < min(self.next_scoring_seconds, self.benchmark.peer_seconds):
            return
        if self.benchmark.is_long:  # scoring there takes as long as a training segment
            self.next_scoring_seconds = 1.1 * seconds + 15
        weights = self.scorer.weights.astype(np.float32)
        values = np.array([self.scorer.evaluate_actor(lambda w=w: partial(agent.eval, w=w)) for w in weights])
        self._append_point(seconds, agent.global_step, values, own=float((weights * values).sum(axis=1).mean()))

    def _append_point(self, seconds: float, steps: int, values: np.ndarray, **more: float) -> None:
        utility = self.scorer.compute_expected_utility(values)
        self.curve.append({"seconds": seconds, "steps": int(steps), "utility": utility, **more})
        if seconds >= self.benchmark.peer_seconds:
            raise StopTraining
        self.start_time = time.process_time() - seconds


def train_peer(name: str, seed: int, recorder: CurveRecorder) -> None:
    """Networks are 2 x 128 with one update per step, several times faster than the peer's defaults."""
    benchmark = recorder.benchmark
    make = partial(mo_gymnasium.make, benchmark.environment, **benchmark.args)
    segment_steps = 10_000 if benchmark.is_long else 2_500
    reference = np.full(recorder.scorer.objective_count, -200.0)
    basics = {"gamma": benchmark.gamma, "seed": seed, "log": False}
    network = {**basics, "net_arch": [128, 128], "learning_rate": 1e-3, "buffer_size": 200_000}
    epsilon = {"initial_epsilon": 1.0, "final_epsilon": 0.05, "epsilon_decay_steps": 4 * segment_steps}
    evaluation = {"eval_env": make(), "ref_point": reference}

    if name == "pql":
        from morl_baselines.multi_policy.pareto_q_learning.pql import PQL

        agent = PQL(make(), reference, initial_epsilon=1.0, final_epsilon=1.0, **basics)
        start = int(np.ravel_multi_index(make().reset()[0], agent.env_shape))  # `train` reports on state 0 instead
        recorder.start_clock()
        while True:
            agent.train(agent.global_step + 250, action_eval="hypervolume", **evaluation)
            recorder.record_table(agent.global_step, agent, start)

    if name.startswith("gpi-ls"):
        if name == "gpi-ls":
            from morl_baselines.multi_policy.gpi_pd.gpi_pd import GPILS
        else:
            from morl_baselines.multi_policy.gpi_ls_jax.gpi_ls_jax import GPILS

        agent = GPILS(make(), gradient_updates=1, target_net_update_freq=200, **network, **epsilon)
        iteration = agent.train_iteration

        def scored_iteration(*args, **kwargs) -> None:
            iteration(*args, **kwargs)
            recorder.record_network(agent)

        agent.train_iteration = scored_iteration
        recorder.start_clock()
        agent.train(10**8, timesteps_per_iter=segment_steps, checkpoints=False, **evaluation)

    if name == "envelope":
        from morl_baselines.multi_policy.envelope.envelope import Envelope

        agent = Envelope(make(), batch_size=64, max_grad_norm=0.1, homotopy_decay_steps=10_000, **network, **epsilon)
        advance = partial(agent.train, 2_500, reset_num_timesteps=False)
    else:
        from morl_baselines.multi_policy.capql.capql import CAPQL

        agent = CAPQL(make(), **network)
        advance = partial(agent.train, 2_500, **evaluation)
    recorder.start_clock()
    while True:
        advance()
        recorder.record_network(agent)


if __name__ == "__main__":
    task_name, agent_name, seed_text = sys.argv[1:4]
    recording = CurveRecorder(BENCHMARK_TASKS[task_name])
    with contextlib.suppress(StopTraining):
        train_peer(agent_name, int(seed_text), recording)
    write_result(recording.curve)
