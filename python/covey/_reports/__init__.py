"""What the scores and workflows return, and how each is shown."""
