"""The parts of the Pareto planner: the tabular model, its exploration, and its solvers."""
