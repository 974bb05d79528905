from mineclawd_net.cli.main import main

raise SystemExit(main())
