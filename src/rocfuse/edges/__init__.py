"""Ways out: the command, SQL, plots and reports. Nothing in the core imports these."""
