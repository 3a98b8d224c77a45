"""The release's number. It stands in package.xml alone, which setup.py reads too."""

from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

_MANIFEST = Path(__file__).resolve().parents[1] / "package.xml"  # of a checkout

if _MANIFEST.is_file():
    __version__ = ElementTree.parse(_MANIFEST).findtext("version", "")
else:
    __version__ = metadata.version("sdsm_ros")
