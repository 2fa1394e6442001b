"""Running Python functions and generated code as machine code."""
