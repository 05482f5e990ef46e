"""The commands. Each imports what it needs itself, so that the light ones start fast."""
