"""The compiled machinery of planning: backups, graphs and linear solvers."""
