from sparkx.cli import main

main()
