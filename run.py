"""DualJudge from a checkout. Installed, the same program is `dualjudge`."""

from dualjudge.cli import main

if __name__ == "__main__":
    main()
