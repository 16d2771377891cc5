# One entry of the simulator's info["metrics"].

string name    # The name that the benchmark gives the metric.
float32 value  # The value, in the benchmark's own unit.
