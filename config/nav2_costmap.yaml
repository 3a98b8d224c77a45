# A local costmap for Nav2 that marks what was measured, and clears what was seen to leave.
# docs/planners.md explains it. Copy the block into your own Nav2 parameters, and set the frames,
# the robot's size and the LiDAR's topic. Keep the decimal points: Nav2 refuses 100 for 100.0.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      update_frequency: 10.0
      publish_frequency: 5.0
      always_send_full_costmap: true
      rolling_window: true
      width: 20
      height: 20
      resolution: 0.1
      plugins: [voxel_layer, inflation_layer]

      # One layer for every source. A layer never clears another's cells, so a LiDAR in a layer of
      # its own would keep its ghosts.
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        origin_z: 0.0           # the floor's height in global_frame
        z_resolution: 0.125
        z_voxels: 16            # the most there can be. Both sensors must be below their top
        max_obstacle_height: 2.0
        observation_sources: marks clears lidar_marks lidar_clears
        marks:
          topic: /dense/marks
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 8.0
          expected_update_rate: 0.5
        # A source drops the points outside its heights before it traces any ray.
        clears:
          topic: /dense/clears
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 10.0
          expected_update_rate: 0.5
        # For all that the camera does not see.
        lidar_marks:
          topic: /lidar/points
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 8.0
          expected_update_rate: 0.5
        lidar_clears:
          topic: /lidar/points
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 10.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.5
        cost_scaling_factor: 3.0
