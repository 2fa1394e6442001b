"""Episodes, and learners that are scored against the exact optimum."""
