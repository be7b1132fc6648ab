"""What each RL library does with each kind of space: one file of measured rules per library."""
