<?xml version="1.0" encoding="UTF-8"?>
<!-- The default: Fast DDS talks to this machine only. Use it with ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <!-- The stock segment is smaller than one camera frame, which then costs 10 ms to send. -->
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
      <!-- Participants past this count do not find each other. ros/transport.py holds the same number. -->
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
        <!-- Naming unicast locators turns multicast off. -->
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <discovery_config>
          <!-- With the stock five, 0.1 s apart, a new node often takes another second to be found. -->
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
  <!-- A lost sample is sent again after 0.1 s, not 3 s. -->
  <data_writer profile_name="writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
