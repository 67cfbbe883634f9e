"""The subcommands. Each has `add_arguments` and `execute`, and its docstring is its help."""
