"""Reading and writing the containers of recordings. It knows nothing of frames."""
