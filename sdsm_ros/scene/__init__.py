"""The held scene: each return stays until the LiDAR or the camera shows that it has gone."""
