"""Windows, through ctypes and the standard library."""
