"""The side of the sim's interface that the evaluator, the director and the recorders use."""
