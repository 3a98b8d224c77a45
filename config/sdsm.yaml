# The defaults of sdsm_node. Copy this file and pass it as params_file:=...
# For one camera of several, add a block such as /front/sdsm below this one.
/**:
  ros__parameters:
    input: depth              # depth (topic sparse_depth) or points
    model: kitti              # a shipped model's name, or a YAML or ONNX file
    backend: auto             # auto, cuda or cpu
    threads: 0                # of the CPU back end; 0 chooses

    max_gap_px: 32            # pixels farther than this from any return are NaN; 0 is off
    min_confidence: 0.0       # pixels of lower confidence are NaN

    rectified: true           # whether the image is rectified
    depth_unit: 0.001         # metres per count of a 16-bit sparse_depth
    extrinsic: ""             # "x y z qx qy qz qw": the LiDAR in the optical frame; empty uses TF

    sync_tolerance: 0.05      # seconds that paired stamps may differ
    lidar_time_offset: 0.0    # seconds added to the LiDAR's stamps
    queue_size: 16            # images, and sweeps, that may wait for a partner

    odometry_extrinsic: ""    # the odometry's child frame in the optical frame; empty uses TF
    world_frame: ""           # for poses from /tf; empty picks one, odom if it can
    motion_correction: true   # move points to the image's stamp, given poses
    pose_wait: 0.05           # seconds that a frame waits for its pose or calibration

    width: 0                  # the image size to prepare for at start-up
    height: 0
    input_timeout: 1.0        # seconds of silence after which a topic counts as stopped
    diagnostics_period: 1.0
