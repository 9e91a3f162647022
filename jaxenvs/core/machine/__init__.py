"""The machine that the code runs on: its devices, memory, processes and signals."""
