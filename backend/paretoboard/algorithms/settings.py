"""Each algorithm's settings, separate from the learners so that the server lists them without importing torch."""

from typing import Annotated, Literal

from pydantic import Field

from paretoboard.analysis.formula import MAX_FORMULA_LENGTH
from paretoboard.policies.agent import MAX_SIMULATIONS
from paretoboard.validation import Input

MAX_TRAININGS = 1_000
HiddenLayers = Annotated[list[Annotated[int, Field(ge=1, le=2048)]], Field(min_length=1, max_length=8)]
LearningRate = Annotated[float, Field(gt=0, le=1, description="Initial learning rate, which is annealed linearly.")]
BatchSize = Annotated[int, Field(ge=8, le=16_384, description="Steps per gradient update.")]
Entropy = Annotated[
    float, Field(ge=0, le=10, description="Initial coefficient of the entropy bonus, which is annealed.")
]
MaxStates = Annotated[
    int, Field(ge=1, le=1_000_000, description="The run fails if the number of distinct observations exceeds this.")
]
ReplaySize = Annotated[int, Field(ge=100, le=5_000_000, description="Replay buffer capacity, in transitions.")]
Double = Annotated[bool, Field(description="Double Q-learning: the online network selects the bootstrap action.")]
Prioritised = Annotated[bool, Field(description="Sample transitions with a larger TD error more often.")]
Dueling = Annotated[bool, Field(description="Learn a state's value apart from its actions' advantages.")]
NStep = Annotated[int, Field(ge=1, le=100, description="Steps of observed reward before bootstrapping.")]
Distributional = Annotated[bool, Field(description="Learn quantiles of the return instead of its mean.")]
Noisy = Annotated[bool, Field(description="Explore with noisy layers; epsilon decays to 0.")]
ActionGap = Annotated[
    float,
    Field(ge=0, lt=1, description="Advantage learning: widens the action gap, so small errors cause no loops."),
]
Huber = Annotated[
    float,
    Field(
        gt=0,
        le=100,
        description="Huber delta, in units of a typical return divided by reward_scale.",
    ),
]
RewardRegime = Annotated[
    Literal["auto", "sparse", "dense"],
    Field(description="Dense turns the exploration aids off; auto detects it from the rewards."),
]
CorrelatedNoise = Annotated[
    float,
    Field(ge=0, le=1, description="Fraction of episodes with temporally correlated noise, if rewards are sparse."),
]
EpisodeCutoff = Annotated[
    float, Field(ge=0, lt=1, description="Truncate 85% of episodes near this cumulative discount; 0 never does.")
]
EntropySchedule = Annotated[
    Literal["warm-restart", "decay", "constant"],
    Field(description="warm-restart rises again at 45% progress if rewards are sparse; decay is quadratic."),
]
LogStdAnnealing = Annotated[bool, Field(description="Anneal the cap on a Gaussian policy's log std from 0.5 to -2.")]
RolloutGrowth = Annotated[
    float, Field(ge=1, le=64, description="Factor by which rollouts lengthen between 10% and 50% progress.")
]
GammaAnnealing = Annotated[
    float, Field(ge=1, le=100, description="Factor on the discount horizon until 20% progress, if rewards are sparse.")
]
CountBonusUntil = Annotated[
    float, Field(ge=0, le=1, description="Progress until which a count bonus replaces constant objectives.")
]
Imitation = Annotated[
    float, Field(ge=0, le=100, description="Coefficient of the self-imitation loss on the best episodes.")
]
PolyakRate = Annotated[
    float, Field(gt=0, le=1, description="Polyak averaging of the evaluated policy, per rollout; 1 turns it off.")
]
StratifiedReplay = Annotated[bool, Field(description="Sample distinct state-action pairs uniformly, not transitions.")]


class AutoSettings(Input):
    pass


class PlannerSettings(Input):
    max_states: MaxStates = 50_000
    samples: int = Field(1_000, ge=1, le=1_000_000)
    """Samples per stochastic state-action pair. Exploration takes up to about 500 steps per sample."""
    max_policies: int = Field(1_000, ge=1, le=5_000)
    """A front with more points is subsampled to this many."""


class Weighting(Input):
    """Where a baseline's weights come from, unless the run lists them."""

    weighting: Literal["each-alone", "even", "linear-support"] = "each-alone"
    """Each objective alone, evenly spaced weights, or the corner weight with the largest possible improvement."""
    trainings: int | None = Field(None, ge=2, le=MAX_TRAININGS)
    """Number of weight vectors, for even or linear-support. Left empty, 2 * objectives + 1."""

    def count_weights(self, objective_count: int) -> int:
        return objective_count if self.weighting == "each-alone" else self.trainings or 2 * objective_count + 1


class QLearningSettings(Weighting):
    max_states: MaxStates = 50_000
    learning_rate: LearningRate = 0.8
    epsilon: float = Field(0.2, ge=0, le=1)
    """The probability of a random action."""


class DynaSettings(QLearningSettings):
    planning_steps: int = Field(20, ge=0, le=10_000)
    """Updates from the learned model after each real step."""


class NetworkSettings(Input):
    hidden_layers: HiddenLayers = Field([128, 128])
    """Units in each hidden layer."""
    environments: int | None = Field(None, ge=1, le=1024)
    """Copies of the environment stepped together. Left empty, it is sized to the budget."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the network trains. The CPU is faster for small networks; saved policies run anywhere."""


class GradientSettings(NetworkSettings):
    learning_rate: LearningRate = 2e-3
    entropy: Entropy = 0.1


class ReinforceSettings(GradientSettings, Weighting):
    baseline: bool = True
    """Subtract the mean return of the other episodes of the batch."""
    utility: str | None = Field(None, min_length=1, max_length=MAX_FORMULA_LENGTH)
    """Instead of weights: a formula of one episode's return, such as min(left, right), whose mean to maximise."""


class A2CSettings(GradientSettings, Weighting):
    target: Literal["n-step-baseline", "n-step", "monte-carlo-baseline", "monte-carlo", "learned-q"] = "n-step-baseline"
    """The policy-gradient estimator. The baseline is the critic's state value."""
    n_step: NStep = 8
    environments: int | None = Field(8, ge=1, le=1024)
    """Copies of the environment stepped together. Each update takes one rollout of all, so few update more often."""
    entropy: Entropy = 0.3


class A3CSettings(A2CSettings):
    environments: int | None = Field(None, ge=1, le=1024)
    """Copies of the environment, divided among the workers. Left empty, it is sized to the budget."""
    device: Literal["cpu"] = "cpu"
    processes: int = Field(2, ge=1, le=64)
    """Worker processes, which step their own environments and update the shared network asynchronously."""


class ScheduleSettings(NetworkSettings):
    """Shared by PPO and DQN."""

    reward_regime: RewardRegime = "auto"
    correlated_noise: CorrelatedNoise = 0.5
    episode_cutoff: EpisodeCutoff = 0.03
    max_training_gamma: float = Field(0.995, gt=0, le=1)
    """Cap on the gamma used in training; values are evaluated at the run's gamma."""
    learning_rate_decay: float = Field(0.97, ge=0, le=1)
    """Fraction of the learning rate that linear annealing removes by the end."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """Gradients are clipped to this L2 norm."""


class PPOSettings(ScheduleSettings, GradientSettings):
    batch_size: BatchSize = 256
    epochs: int | None = Field(None, ge=1, le=100)
    """Passes over each rollout. Left empty, 3 for discrete actions and 5 for continuous ones."""
    clip: float = Field(0.2, gt=0, le=1)
    """Clip range of the probability ratio in the surrogate objective."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """GAE lambda: 0 relies on the critic, 1 on the observed returns."""
    imitation: Imitation = 0.5
    imitation_updates: int = Field(4, ge=1, le=100)
    """Self-imitation updates per rollout."""
    imitation_episodes: int = Field(128, ge=2, le=5000)
    """Episodes kept for self-imitation, by Pareto rank."""
    continuous_imitation_scale: float = Field(3.0, ge=0, le=100)
    """Factor on imitation for continuous actions."""
    entropy_schedule: EntropySchedule = "warm-restart"
    dense_entropy_scale: float = Field(0.2, ge=0, le=10)
    """Factor on entropy if rewards are dense."""
    log_std_annealing: LogStdAnnealing = True
    rollout_growth: RolloutGrowth = 4.0
    gamma_annealing: GammaAnnealing = 4.0
    count_bonus_until: CountBonusUntil = 0.4
    polyak_rate: PolyakRate = 0.3


class SinglePPOSettings(PPOSettings, Weighting):
    reward_regime: RewardRegime = "sparse"
    correlated_noise: CorrelatedNoise = 0.0
    episode_cutoff: EpisodeCutoff = 0.0
    imitation: Imitation = 0.0
    entropy_schedule: EntropySchedule = "decay"
    log_std_annealing: LogStdAnnealing = False
    rollout_growth: RolloutGrowth = 1.0
    gamma_annealing: GammaAnnealing = 1.0
    count_bonus_until: CountBonusUntil = 0.0
    polyak_rate: PolyakRate = 1.0


class DQNSettings(ScheduleSettings):
    learning_rate: LearningRate = 3e-3
    batch_size: BatchSize = 256
    replay_ratio: float = Field(6.0, gt=0, le=256)
    """Replayed transitions per new one."""
    replay_size: ReplaySize = 100_000
    target_rate: float = Field(0.1, gt=0, le=1)
    """Polyak averaging rate of the target network, per update."""
    action_gap: ActionGap = 0.7
    huber: Huber = 0.1
    double: Double = False
    prioritised: Prioritised = False
    dueling: Dueling = True
    n_step: NStep = 3
    noisy: Noisy = False
    stratified_replay: StratifiedReplay = True
    min_epsilon: float | None = Field(None, ge=0, le=1)
    """Final epsilon. Left empty, 0.2 for sparse rewards, 0.1 for dense ones, 0 with noisy."""
    epsilon_decay: float | None = Field(None, ge=0)
    """Epsilon is 1 - epsilon_decay * progress. Left empty, 3 for sparse rewards and 30 for dense ones."""
    reward_scale: float | None = Field(None, ge=0.001, le=1000.0)
    """A typical return in the network's units. Left empty, 1 for sparse rewards and 30 for dense ones."""
    vector_loss_coefficient: float = Field(0.15, ge=0, le=100)
    """Coefficient of the per-objective TD loss, beside the scalarised one."""


class SingleDQNSettings(DQNSettings, Weighting):
    action_gap: ActionGap = 0.0
    huber: Huber = 1.0
    dueling: Dueling = False
    n_step: NStep = 1
    distributional: Distributional = False
    reward_regime: RewardRegime = "sparse"
    correlated_noise: CorrelatedNoise = 0.0
    episode_cutoff: EpisodeCutoff = 0.0
    stratified_replay: StratifiedReplay = False


class RainbowSettings(SingleDQNSettings):
    double: Double = True
    prioritised: Prioritised = True
    dueling: Dueling = True
    n_step: NStep = 3
    noisy: Noisy = True
    distributional: Distributional = True
    reward_regime: RewardRegime = "auto"
    correlated_noise: CorrelatedNoise = 0.5
    episode_cutoff: EpisodeCutoff = 0.03
    stratified_replay: StratifiedReplay = True


class PCNSettings(NetworkSettings):
    learning_rate: LearningRate = 3e-3
    batch_size: BatchSize = 256
    episodes: int = Field(200, ge=2, le=5_000)
    """Capacity of the buffer of best episodes, by Pareto rank."""


class WorldModelSettings(NetworkSettings):
    environments: int | None = Field(2, ge=1, le=1024)
    """Copies of the environment stepped together."""
    learning_rate: LearningRate = 2e-3
    updates_per_step: float | None = Field(None, gt=0, le=64)
    """More needs fewer environment steps, and more time for each. Left empty, 0.5 to 3, by the step limit."""
    replay_size: ReplaySize = 100_000
    curiosity: float = Field(1.0, ge=0, le=1)
    """Fraction of episodes that maximise the novelty bonus, unless rewards are dense. It is annealed."""
    sequences: int = Field(32, ge=1, le=1024)
    """Sequences sampled for each update."""
    sequence_length: int


class DreamerSettings(WorldModelSettings):
    sequence_length: int = Field(12, ge=1, le=256)
    """Maximum steps per sequence, which bounds the memory span that can be learned."""
    horizon: int = Field(10, ge=1, le=100)
    """Steps of an imagined rollout."""
    entropy: Entropy = 0.2


class MuZeroSettings(WorldModelSettings):
    sequence_length: int = Field(4, ge=1, le=32)
    """Steps that the model is unrolled for."""
    simulations: int = Field(12, ge=1, le=MAX_SIMULATIONS)
    """Nodes that the search adds for each action, in training and whenever the policy runs."""


class VotingSettings(Input):
    rounds: int | None = Field(None, ge=1, le=100)
    """Rounds of trials around the latest equilibrium. Left empty, about 20."""
    trials: int = Field(100, ge=2, le=1_000)
    """Policies tried in each round."""
    trial_steps: int = Field(1_000, ge=1, le=1_000_000)
    """Steps per trial."""
    exploration: float = Field(1.0, gt=0, le=1)
    """The fraction of trials with a random policy. The others play the equilibrium."""
