# Maps sensor_msgs/Joy to action components, for an Xbox pad under ROS's joy node, where left and up are positive.
# The left stick moves horizontally, and the right stick moves up and down. A closes the gripper, and B opens it.
agent.x: {move: {axes.0: -15}}
agent.y: {move: {axes.1: -15}}
eef.delta.x: {move: {axes.0: -1}}
eef.delta.y: {move: {axes.1: 1}}
eef.delta.z: {move: {axes.4: 1}}
gripper.command: {latch: {buttons.0: 1, buttons.1: -1}}
