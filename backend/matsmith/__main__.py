from matsmith.cli import main

main()
