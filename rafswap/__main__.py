from rafswap.cli import main

raise SystemExit(main())
