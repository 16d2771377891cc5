<?xml version="1.0" encoding="UTF-8"?>
<!-- The default profile, which keeps Fast DDS on this machine.
     Use it with ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT. -->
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
      <interfaceWhiteList>
        <address>127.0.0.1</address>
      </interfaceWhiteList>
      <!-- At most this many participants can discover each other. Keep the number in ros/transport.py equal. -->
      <maxInitialPeersRange>100</maxInitialPeersRange>
      <receiveBufferSize>4194304</receiveBufferSize>
      <sendBufferSize>4194304</sendBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <builtin>
        <!-- Listing unicast locators turns multicast off. -->
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <discovery_config>
          <!-- With the default of five announcements, 0.1 s apart, discovering a node often takes a second longer. -->
          <initialAnnouncements>
            <count>20</count>
            <period><sec>0</sec><nanosec>50000000</nanosec></period>
          </initialAnnouncements>
          <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
          <leaseDuration><sec>10</sec></leaseDuration>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <!-- Send a lost sample again after 0.1 s, instead of the default 3 s. -->
  <data_writer profile_name="writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
