"""Files that hostlatch shares with their owner's editor and with other processes."""
