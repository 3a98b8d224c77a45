"""From messages to arrays: decoding, calibration, projection, pairing and sweep memory."""
