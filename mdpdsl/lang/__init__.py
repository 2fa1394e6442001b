"""The `.mdp` language: text to syntax tree to Program, the typed IR."""
