"""The release of numexpr whose interface this package has. Other tools check it."""

version = "2.14.2"
__version__ = version
"""The release of numexpr whose interface this is."""
