# Maps the pressed keys of --teleop.type=keyboard to action components.
# W, A, S and D move horizontally, Q moves down, and E moves up. C closes the gripper, and O opens it.
agent.x: {move: {a: -10, d: 10}}
agent.y: {move: {w: -10, s: 10}}
eef.delta.x: {move: {a: -0.5, d: 0.5}}
eef.delta.y: {move: {s: -0.5, w: 0.5}}
eef.delta.z: {move: {q: -0.5, e: 0.5}}
gripper.command: {latch: {c: 1, o: -1}}
