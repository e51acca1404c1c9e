from nearkin.cli.main import main

raise SystemExit(main())
