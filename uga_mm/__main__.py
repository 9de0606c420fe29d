from uga_mm.cli.main import main

main()
