from mdpdsl.cli import run

run()
