<?xml version="1.0" encoding="UTF-8"?>
<!-- The profile for network=true. Fast DDS uses every interface, with its usual multicast discovery. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <!-- The default shared-memory segment is smaller than a camera frame, which would then take 10 ms to send. -->
    <transport_descriptor>
      <transport_id>shm</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
      <maxMessageSize>4194304</maxMessageSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>4194304</receiveBufferSize>
      <sendBufferSize>4194304</sendBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="network" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- Send a lost sample again after 0.1 s, instead of the default 3 s. -->
  <data_writer profile_name="writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
