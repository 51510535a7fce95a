from fondly.cli.main import main

main()
