"""Reading users' files, and writing outputs so that nothing is lost and no half is left."""
