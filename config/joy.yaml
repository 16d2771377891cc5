# sensor_msgs/Joy as ROS's joy node sends it for an Xbox pad: left and up are positive.
# The left stick moves, the right stick goes up and down, A closes and B opens.
agent.x: {move: {axes.0: -15}}
agent.y: {move: {axes.1: -15}}
eef.delta.x: {move: {axes.0: -1}}
eef.delta.y: {move: {axes.1: 1}}
eef.delta.z: {move: {axes.4: 1}}
gripper.command: {latch: {buttons.0: 1, buttons.1: -1}}
