"""What the lessons show things with."""
