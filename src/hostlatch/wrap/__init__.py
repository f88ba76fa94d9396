"""`hostlatch run`: a tool that can be reached only through the gate."""
