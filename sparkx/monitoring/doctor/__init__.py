"""Checks what an install depends on and whether its data agrees, and names a fix for each fault."""
