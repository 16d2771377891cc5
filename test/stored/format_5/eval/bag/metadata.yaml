rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 6053699
  files:
  - duration:
      nanoseconds: 6053699
    message_count: 3
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1799071134769908004
  message_count: 3
  relative_file_paths:
  - bag_0.mcap
  ros_distro: jazzy
  starting_time:
    nanoseconds_since_epoch: 1799071134769908004
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /sim/description
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: lerobot_sim_ros/msg/SimDescription
      type_description_hash: 
        RIHS01_92f74937aa262eb03c6f49bc5aa5dc82325ca27f20fd78f67450c28f17050e10
  - message_count: 2
    topic_metadata:
      name: /sim/episode
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 1
        durability: transient_local
        history: keep_last
        lifespan:
          nsec: 854775807
          sec: 9223372036
        liveliness: automatic
        liveliness_lease_duration:
          nsec: 854775807
          sec: 9223372036
        reliability: reliable
      serialization_format: cdr
      type: lerobot_sim_ros/msg/Episode
      type_description_hash: 
        RIHS01_a245b39c330ca0f006377b702021ee66c4d3e2cbd8c92385bef4a0fde2225fda
  version: 9
