"""`python -m tenon` is the `tenon` command."""

from _tenon_command import main

main()
