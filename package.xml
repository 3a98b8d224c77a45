<?xml version="1.0"?>
<package format="3">
  <name>sdsm_ros</name>
  <version>0.1.0</version>
  <description>Dense depth from a camera image and sparse LiDAR depth.</description>
  <maintainer email="maintainers@example.com">sdsm_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
