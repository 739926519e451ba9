"""Run the command as `python -m tallynet`."""

from tallynet.cli import main

main()
