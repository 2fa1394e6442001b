"""A tiny imperative language over whole and real numbers, with an interpreter and an LLVM back end.

Everything that a spec means is written once, as code for this machine.
"""
