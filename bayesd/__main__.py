"""`python -m bayesd`."""

from bayesd.cli import main

main(prog_name="bayesd")
