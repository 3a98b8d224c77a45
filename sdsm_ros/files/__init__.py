"""Reading users' files, and writing outputs so that nothing is lost and no half is left."""

from sdsm_ros.files.guard import guarding, note_input
from sdsm_ros.files.outputs import atomic_output, claim_output, new_folder, write_text
from sdsm_ros.files.reading import naming, natural_key, read_bytes, visible
from sdsm_ros.files.scratch import Scratch

__all__ = [
    "Scratch",
    "atomic_output",
    "claim_output",
    "guarding",
    "naming",
    "natural_key",
    "new_folder",
    "note_input",
    "read_bytes",
    "visible",
    "write_text",
]
