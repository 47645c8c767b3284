from rafswap.cli import command

raise SystemExit(command())
