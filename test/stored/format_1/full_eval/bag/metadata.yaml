rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 616223729
  files:
  - duration:
      nanoseconds: 616223729
    message_count: 31
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798880013198099166
  message_count: 31
  relative_file_paths:
  - bag_0.mcap
  ros_distro: jazzy
  starting_time:
    nanoseconds_since_epoch: 1798880013198099166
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
  - message_count: 16
    topic_metadata:
      name: /sim/observation
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 64
        durability: volatile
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
      type: lerobot_sim_ros/msg/Observation
      type_description_hash: 
        RIHS01_ee129d636b4697be4f1282056fa4602d90432ed274fef0b6930a82bd89a301e6
  - message_count: 10
    topic_metadata:
      name: /sim/action
      offered_qos_profiles:
      - avoid_ros_namespace_conventions: false
        deadline:
          nsec: 854775807
          sec: 9223372036
        depth: 64
        durability: volatile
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
      type: lerobot_sim_ros/msg/ActionChunk
      type_description_hash: 
        RIHS01_38070eb128137eab64a49cd20094fa1d8a7c72d3644df2a605879c35db0bd710
  - message_count: 4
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
        RIHS01_6a65f607e16f6bde1a185580663b88d64c54366c3c76eb42aa0c6d506a4f31ab
  version: 9
