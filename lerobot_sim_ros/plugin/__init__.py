"""`--env.type=ros` for lerobot's own programs: `--env.discover_packages_path=lerobot_sim_ros.plugin`."""
