<?xml version="1.0" encoding="UTF-8"?>
<!--
  Cyclone DDS for camera-sized messages. An image arrives as a burst of UDP datagrams, which
  overflows the default receive buffer.

  The size counts on the SUBSCRIBER's side, and the kernel must allow it:
    sudo sysctl -w net.core.rmem_max=33554432
    CYCLONEDDS_URI=/path/to/this/file
-->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <Internal>
      <!-- Unlike min, max does not stop the process where the kernel grants less. -->
      <SocketReceiveBufferSize max="32MiB"/>
    </Internal>
  </Domain>
</CycloneDDS>
