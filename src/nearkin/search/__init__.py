"""The index, its planner and its engines."""
