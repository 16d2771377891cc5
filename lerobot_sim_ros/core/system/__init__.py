"""Access to the operating system: files, processes, the terminal and the limits of the machine."""
