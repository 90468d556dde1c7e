from middleout.cli import main

main()
