from jaxmsg.cli.main import main

raise SystemExit(main())
