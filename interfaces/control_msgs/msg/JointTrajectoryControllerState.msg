# What a trajectory controller is doing, on its "controller_state".

std_msgs/Header header                          # stamp: sim time
string[] joint_names                            # the order of the points' values
trajectory_msgs/JointTrajectoryPoint reference  # where the trajectory is now
trajectory_msgs/JointTrajectoryPoint feedback   # where the joints are
trajectory_msgs/JointTrajectoryPoint error      # reference less feedback
trajectory_msgs/JointTrajectoryPoint output     # the target that the joints have

# A sim leaves these empty.
string[] multi_dof_joint_names
trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_reference
trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_feedback
trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_error
trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_output

float64 speed_scaling_factor                    # always 1 in a sim
