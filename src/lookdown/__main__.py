from lookdown.cli import main

main()
