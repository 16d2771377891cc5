name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  wheels:
    name: Tests on the ROS wheels, for every benchmark in config/benchmarks.yaml
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: smoke-metrics
          path: outputs/smoke

  colcon:
    name: colcon and launch_testing on ROS 2 Jazzy
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/lerobot_sim_ros
      - run: src/lerobot_sim_ros/scripts/install-system-packages.sh
      - run: |
          # shellcheck source=/dev/null
          source /opt/ros/jazzy/setup.bash
          python3 -m venv --system-site-packages /opt/env
          export VIRTUAL_ENV=/opt/env PATH="/opt/env/bin:$PATH"
          pip install uv
          uv pip install -r src/lerobot_sim_ros/pyproject.toml --extra pusht pytest
          python -m colcon build --packages-select lerobot_sim_ros
          # shellcheck source=/dev/null
          source install/setup.bash
          python -c 'import launch_testing'  # the test would skip without it
          cp -r src/lerobot_sim_ros/{launch,test} /opt/env/
          PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest --noconftest /opt/env/test/ros/test_launch.py
