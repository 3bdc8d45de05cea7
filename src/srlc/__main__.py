from srlc.cli import main

main()
