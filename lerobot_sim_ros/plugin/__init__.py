"""Adds `--env.type=ros` to lerobot's own programs, so that they can use a running sim node as their env.

Load the plugin with `--env.discover_packages_path=lerobot_sim_ros.plugin`.
"""
