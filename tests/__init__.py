"""A regular package, or the `tests` package that a dependency of Chainlit installs would hide this one."""
