import sys

from corrobot.cli import main

sys.exit(main())
