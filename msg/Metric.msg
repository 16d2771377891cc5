# One entry of the simulator's info["metrics"].

string name    # chosen by the benchmark
float32 value  # in the benchmark's own unit
