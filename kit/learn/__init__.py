"""Small learners that train all seeds at once, to show that a fix learns."""
