<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for camera-sized messages. The default shared-memory segment holds 512 kB, less than
  one image, so best-effort publishers lose most frames and reliable ones are slow.

  The size counts on the PUBLISHER's side. Start the camera and LiDAR drivers with
    FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <!-- Discovery and other hosts need UDP. -->
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- A process that starts may miss the others' greeting, and then waits for their next
           announcement, which by default takes up to 3 s. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>500000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
