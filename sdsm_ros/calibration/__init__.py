"""How well the LiDAR and the image agree, and the correction that makes them agree best."""
