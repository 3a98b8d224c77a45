"""From messages to arrays: decoding, calibration, projection and pairing."""
