from riemcl.cli import main

main()
